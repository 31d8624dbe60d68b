/* What the namer counts a sample as, where the store would refuse it. */
#include <sys/mman.h>

#include "daemon/pipeline/namer.h"
#include "tests/unit/unit.h"

typedef struct Fixture {
    NamerConfig config;
    Namer *namer;
    ProcessNaming naming;
    RawSample *sample; /* with one word, of generated code */
} Fixture;

static int set_up(void **state) {
    Fixture *fixture = *state = calloc(1, sizeof(*fixture));
    assert_non_null(fixture);
    NamerConfig *config = &fixture->config;
    CLEANUP(closep) int file = memfd_create("snapshot", MFD_CLOEXEC);
    Error error;
    assert_int_equal(store_writer_open_snapshot(file, &config->writer, &error), 0);
    assert_int_equal(kernel_symbols_load("/dev/null", &config->kernel), 0);
    assert_int_equal(cgroup_table_new(&config->cgroups), 0);
    assert_int_equal(namer_new(config, &fixture->namer), 0);

    fixture->naming.users = USERS_INIT;
    Process *process = process_new(1, &fixture->naming);
    struct {
        struct sample_record record;
        __u64 word;
    } taken = {{.status = WALK_WHOLE, .word_count = 1}, word_of(WORD_GENERATED, 0)};
    fixture->sample = raw_sample_new(&taken.record, process, NULL);
    process_unref(process);
    return 0;
}

static int tear_down(void **state) {
    CLEANUP(freep) Fixture *fixture = *state;
    raw_sample_free(fixture->sample);
    users_clear(&fixture->naming.users);
    namer_free(fixture->namer);
    cgroup_table_free(fixture->config.cgroups);
    kernel_symbols_free(fixture->config.kernel);
    store_writer_free(fixture->config.writer);
    return 0;
}

static uint64_t tallied(const Fixture *fixture, const char *prefix) {
    return store_writer_tallied(fixture->config.writer, prefix);
}

static void test_no_depth_loses_a_sample(void **state) {
    Fixture *fixture = *state;
    Frame frame = {.name = "inlined", .kind = FRAME_JAVA_INLINED};
    FrameList *generated = &fixture->sample->generated;
    for (size_t depth = STORE_MAX_DEPTH - 1; depth <= STORE_MAX_DEPTH + 1; depth++) {
        while (generated->count < depth)
            assert_int_equal(frame_list_add(generated, &frame, 0), 0);
        namer_store(fixture->namer, fixture->sample);
    }
    assert_int_equal(tallied(fixture, "samples.stored"), 3);
    assert_int_equal(tallied(fixture, "incomplete.too_deep"), 2);
    assert_int_equal(tallied(fixture, "lost."), 0);
}

static void test_a_wrong_clock_is_no_lack_of_memory(void **state) {
    Fixture *fixture = *state;
    fixture->sample->time = STORE_MAX_TIME;
    namer_store(fixture->namer, fixture->sample);
    assert_int_equal(tallied(fixture, "lost.clock_out_of_range"), 1);
    assert_int_equal(tallied(fixture, "lost."), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_no_depth_loses_a_sample, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_wrong_clock_is_no_lack_of_memory, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
