/* What the cap gives up, and when, of a daemon whose memory is three numbers and a rest. */
#include <sys/mman.h>

#include "base/units.h"
#include "daemon/memory_cap.h"
#include "tests/unit/unit.h"

#define LIMIT (60 * MIB)
#define PAUSE NSEC_PER_MINUTE

typedef struct Model {
    MemoryCap cap;
    uint64_t rest, garbage, tree, names, promised;
    unsigned tidyings;
    nsec_t now;
} Model;

static uint64_t used(void *context) {
    const Model *model = context;
    return model->rest + model->garbage + model->tree + model->names;
}

static uint64_t promised(void *model) {
    return ((Model *)model)->promised;
}

static void tidy(void *context) {
    Model *model = context;
    model->garbage = 0;
    model->tidyings++;
}

static uint64_t tree_size(void *model) {
    return ((Model *)model)->tree;
}

/* As with free(), the memory goes back only at the next tidying. */
static void drop_tree(void *context) {
    Model *model = context;
    model->garbage += model->tree;
    model->tree = 0;
}

static uint64_t names_size(void *model) {
    return ((Model *)model)->names;
}

static void drop_names(void *model) {
    ((Model *)model)->names = 0;
}

static const Holding holdings[] = {
    {"tree", "dropped the tree", 0, tree_size, drop_tree},
    {"names", "dropped the names", PAUSE, names_size, drop_names},
};

static int set_up(void **state) {
    Model *model = *state = calloc(1, sizeof(*model));
    assert_non_null(model);
    model->cap.config =
        (MemoryCapConfig){LIMIT, NULL, holdings, ELEMENTSOF(holdings), model, used, promised, tidy};
    model->rest = 30 * MIB;
    CLEANUP(closep) int file = memfd_create("snapshot", MFD_CLOEXEC);
    Error error;
    return store_writer_open_snapshot(file, &model->cap.config.writer, &error);
}

static int tear_down(void **state) {
    CLEANUP(freep) Model *model = *state;
    store_writer_free(model->cap.config.writer);
    return 0;
}

static void look_after(Model *model, nsec_t span) {
    memory_cap_keep(&model->cap, model->now += span);
}

static uint64_t tallied(const Model *model, const char *prefix) {
    return store_writer_tallied(model->cap.config.writer, prefix);
}

static void test_nothing_is_given_up_while_tidying_is_enough(void **state) {
    Model *model = *state;
    model->tree = 15 * MIB;
    look_after(model, NSEC_PER_SEC);
    assert_int_equal(model->tidyings, 0);
    model->garbage = 14 * MIB;
    look_after(model, NSEC_PER_SEC);
    assert_int_equal(model->cap.room, 10 * MIB);
    assert_int_equal(tallied(model, "memory."), 0);
}

static void test_the_largest_goes_first_and_no_more_than_must(void **state) {
    Model *model = *state;
    model->tree = 16 * MIB;
    model->names = 12 * MIB;
    look_after(model, NSEC_PER_SEC);
    assert_int_equal(used(model), 42 * MIB);
    model->rest += 8 * MIB;
    model->tree = 8 * MIB;
    look_after(model, NSEC_PER_SEC);
    assert_int_equal(used(model), 46 * MIB);
    assert_int_equal(tallied(model, "memory.gave_up.tree"), 1);
    assert_int_equal(tallied(model, "memory.gave_up.names"), 1);
}

static void test_what_is_promised_counts_as_used(void **state) {
    Model *model = *state;
    model->tree = 18 * MIB;
    model->promised = 9 * MIB;
    look_after(model, NSEC_PER_SEC);
    assert_int_equal(model->tree, 0);
}

static void test_a_holding_is_spared_during_its_pause(void **state) {
    Model *model = *state;
    model->names = 28 * MIB;
    look_after(model, NSEC_PER_SEC);
    model->names = 28 * MIB;
    look_after(model, PAUSE / 2);
    assert_int_equal(model->names, 28 * MIB);
    look_after(model, PAUSE / 2);
    assert_int_equal(model->names, 0);
}

static void test_an_excess_is_reported_and_not_fought_at_every_look(void **state) {
    Model *model = *state;
    model->rest = 70 * MIB;
    model->tree = MIB / 2;
    for (int look = 0; look < 100; look++)
        look_after(model, 10 * NSEC_PER_MSEC);
    assert_int_equal(model->tidyings, 1);
    assert_int_equal(model->cap.most_used, used(model));
    assert_int_equal(model->cap.room, 0);
    assert_int_equal(tallied(model, "memory."), 0);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_nothing_is_given_up_while_tidying_is_enough),
        TEST(test_the_largest_goes_first_and_no_more_than_must),
        TEST(test_what_is_promised_counts_as_used),
        TEST(test_a_holding_is_spared_during_its_pause),
        TEST(test_an_excess_is_reported_and_not_fought_at_every_look),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
