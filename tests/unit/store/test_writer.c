#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "query/lives.h"
#include "query/profile.h"
#include "store/retention.h"
#include "tests/unit/store/world.h"

static const StoreLimits segment_a_flush = {.segment_span = 1};

static _Atomic time_t wall_clock_step;

/* Linked in place of clock_gettime(), so that a test can step the wall clock. */
int stepped_clock_gettime(clockid_t clock, struct timespec *time);
int stepped_clock_gettime(clockid_t clock, struct timespec *time) {
    long r = syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += clock == CLOCK_REALTIME ? wall_clock_step : 0;
    return (int)r;
}

static Coverage coverage_of(const World *world, const char *event, nsec_t since, nsec_t until) {
    CLEANUP(selection_clear) Selection selection = {.since = since, .until = until};
    assert_int_equal(selection_add(&selection, "event", event, NULL), 0);
    Query query = world_query(world, &selection);
    CLEANUP(profile_clear) Profile profile = {0};
    assert_int_equal(query_profile(&query, &(ProfileOptions){0}, &profile, NULL), 0);
    assert_int_equal(profile.coverage.damage.count, 0);
    Coverage coverage = profile.coverage;
    profile.coverage = (Coverage){0};
    return coverage;
}

static uint64_t waited(const World *world, nsec_t since, nsec_t until) {
    CLEANUP(coverage_clear) Coverage coverage = coverage_of(world, "off-cpu", since, until);
    return coverage.value;
}

static void begin_wait(World *world, uint32_t tid, nsec_t time) {
    Frame *stack[] = {&world->frames[0], &world->frames[8]};
    Sample sample = {&world_off_cpu,
                     time,
                     .process = world->processes,
                     .cgroup = world->cgroups,
                     .tid = tid,
                     .stack = stack,
                     .depth = 2};
    assert_int_equal(store_writer_begin_wait(world->writer, &sample), 0);
}

static void check_open_waits(World *world, const StoreLimits *limits) {
    const nsec_t second = NSEC_PER_SEC, late = 123456789;
    world_open(world, limits);
    begin_wait(world, 1, WORLD_START + late);
    begin_wait(world, 2, WORLD_START);
    for (nsec_t i = 1; i <= 5; i++) {
        world_flush(world, second);
        assert_int_equal(waited(world, TIME_MIN, TIME_MAX), 2 * i * second - late);
    }
    assert_int_equal(store_writer_end_wait(world->writer, &world_off_cpu, 1, world->now + 7), 0);
    world_flush(world, second);
    world_close(world, true);
    assert_int_equal(waited(world, TIME_MIN, TIME_MAX), 11 * second - late + 7);
    assert_int_equal(waited(world, WORLD_START + 2 * second, WORLD_START + 3 * second), 2 * second);
}

static void an_open_wait_counts_up_to_each_flush(void **state) {
    check_open_waits(*state, NULL);
}

static void an_open_wait_goes_on_across_segments(void **state) {
    check_open_waits(*state, &segment_a_flush);
}

static void idle_threads_cost_nothing_after_the_first_flush(void **state) {
    World *world = *state;
    world_open(world, NULL);
    for (uint32_t tid = 1; tid <= 10000; tid++)
        begin_wait(world, tid, WORLD_START);
    world_flush(world, NSEC_PER_SEC);
    uint64_t size = world_size(world);
    world_flush(world, NSEC_PER_SEC);
    assert_true(world_size(world) - size < 200);
    assert_int_equal(waited(world, TIME_MIN, TIME_MAX), 20000 * NSEC_PER_SEC);
}

static void gaps_tallies_and_notes_are_kept(void **state) {
    World *world = *state;
    world_open(world, NULL);
    assert_int_equal(store_writer_note(world->writer, "event.disk", "no tracepoint"), 0);
    assert_int_equal(store_writer_note(world->writer, "jvm.7", "unknown layout"), 0);
    assert_int_equal(store_writer_tally(world->writer, "lost.ring_full", 3), 0);
    world_record(world, 1, NSEC_PER_SEC);
    world->now += NSEC_PER_HOUR;
    assert_int_equal(store_writer_note(world->writer, "jvm.7", NULL), 0);
    world_flush(world, NSEC_PER_SEC);
    assert_int_equal(store_writer_tally(world->writer, "lost.ring_full", 4), 0);
    assert_int_equal(store_writer_tallied(world->writer, "lost."), 7);
    world_close(world, true);

    CLEANUP(coverage_clear) Coverage coverage = coverage_of(world, "cpu", WORLD_START, TIME_MAX);
    assert_int_equal(coverage.gaps.count, 1);
    assert_int_equal(coverage.recorded, 2 * NSEC_PER_SEC);
    assert_int_equal(coverage_tally(&coverage, "lost.ring_full"), 7);
    assert_int_equal(coverage.notes.count, 1);
    assert_string_equal(coverage.notes.items[0].text, "no tracepoint");
}

static int note_life(void *endings, const Life *life) {
    buffer_printf(endings, "%u:%u ", life->process->pid, life->ending);
    return 0;
}

static void a_later_life_supersedes_an_earlier(void **state) {
    World *world = *state;
    world_open(world, &segment_a_flush);
    for (size_t i = 0; i < 3; i++) {
        Life life = {&world->processes[i], .time = world->now, .count = 1,
                     .ending = i == 0 ? ENDING_EXITED : ENDING_RUNNING};
        assert_int_equal(store_writer_add_life(world->writer, &life), 0);
    }
    world_flush(world, NSEC_PER_MINUTE);
    Life end = {&world->processes[1], .time = world->now, .ending = ENDING_KILLED, .count = 1};
    assert_int_equal(store_writer_add_life(world->writer, &end), 0);
    world_flush(world, NSEC_PER_MINUTE);

    Query query = world_query(world, &(Selection){WORLD_START + 1, WORLD_START + NSEC_PER_SEC});
    CLEANUP(buffer_clear) Buffer endings = {0};
    assert_int_equal(query_lives(&query, SIZE_MAX, note_life, &endings, NULL, NULL), 0);
    assert_string_equal(buffer_text(&endings), "20:2 30:0 ");
    assert_int_equal(query_lives(&query, 1, note_life, &endings, NULL, NULL), -E2BIG);
}

typedef struct Seen {
    uint64_t hashes, order, waited;
} Seen;

static int see_sample(void *context, const Sample *sample) {
    Seen *seen = context;
    if (sample->tid == 1)
        seen->waited += sample->value;
    else
        seen->hashes += hash_sample(sample);
    seen->order = seen->order * 31 + hash_sample(sample);
    return 0;
}

static void a_follower_sees_each_sample_once(void **state) {
    World *world = *state;
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    assert_int_equal(selection_add(&selection, "event", "*", NULL), 0);
    Query query = world_query(world, &selection);
    StorePosition position = {0}, first_stop;
    Seen seen = {0}, first_round, repeated = {0};
    for (size_t round = 0; round < 3; round++) {
        world_open(world, NULL);
        begin_wait(world, 1, world->now);
        for (size_t flush = 0; flush < 8; flush++) {
            world_record(world, 50, NSEC_PER_SEC);
            if (flush % 3 == 2)
                assert_int_equal(
                    query_follow(&query, &position, NULL, 60, see_sample, &seen, NULL, NULL), 1);
            if (round == 0 && flush == 2) {
                first_round = seen;
                first_stop = position;
            }
        }
        world_close(world, true);
    }
    while (query_follow(&query, &position, NULL, 60, see_sample, &seen, NULL, NULL) > 0)
        ;
    uint64_t expected = 0;
    ARRAY_FOREACH(sample, &world->samples)
        expected += hash_sample(sample);
    assert_int_equal(seen.hashes, expected);
    assert_int_equal(seen.waited, 24 * NSEC_PER_SEC);

    position = (StorePosition){0};
    assert_int_equal(
        query_follow(&query, &position, &first_stop, 0, see_sample, &repeated, NULL, NULL), 1);
    assert_int_equal(repeated.order, first_round.order);
}

static void old_segments_are_thinned_before_any_is_deleted(void **state) {
    World *world = *state;
    const uint64_t cap = 512 * KIB;
    world->max_depth = 1;
    world_open(world, &(StoreLimits){.max_size = cap});
    bool has_deleted = false;
    for (size_t flush = 0; !has_deleted; flush++) {
        assert_true(flush < 2000);
        world_record(world, 1000, NSEC_PER_SEC);
        assert_true(world_size(world) <= cap);
        CLEANUP(coverage_clear) Coverage coverage = {0};
        Query query = world_query(world, &SELECTION_ALL);
        assert_int_equal(query_coverage(&query, &coverage, NULL), 0);
        assert_int_equal(coverage.damage.count, 0);
        has_deleted = coverage.store.samples < world->samples.count;
        assert_true(!has_deleted || coverage.store.thinned_samples > 0);
    }
    CLEANUP(coverage_clear)
    Coverage latest = coverage_of(world, "cpu", world->now - NSEC_PER_SEC, world->now);
    assert_true(latest.samples > 0);
    assert_int_equal(latest.resolution, 0);
}

static void only_both_clocks_together_expire_a_file(void **state) {
    const nsec_t day = NSEC_PER_DAY, week = 7 * day;
    CatalogEntry entries[] = {
        {.header = {.version = 1, .boot_id = {1}, .uptime = day, .last = 100 * day}},
        {.header = {.version = 1, .boot_id = {1}, .uptime = 6 * day, .last = 105 * day}},
        {.header = {.version = 1, .boot_id = {2}, .uptime = day, .last = 106 * day}},
    };
    Catalog catalog = {entries, 3, 3};
    SegmentHeader boot = {.boot_id = {2}, .uptime = day};
    assert_int_equal(retention_expired(&catalog, week, 106 * day, &boot), 0);
    assert_int_equal(retention_expired(&catalog, week, 471 * day, &boot), 0); /* a step */
    boot.uptime = 3 * day;
    assert_int_equal(retention_expired(&catalog, week, 108 * day, &boot), 1);
    boot.uptime = 9 * day;
    assert_int_equal(retention_expired(&catalog, week, 114 * day, &boot), 3);
    boot = (SegmentHeader){.boot_id = {3}, .uptime = 300 * day}; /* another machine */
    assert_int_equal(retention_expired(&catalog, week, 106 * day, &boot), 0);
}

/* Flushes as a recorder does: from the last flush to now, whatever the clock did in between. */
static void sample_and_flush_now(World *world) {
    nsec_t now = clock_now(CLOCK_REALTIME);
    assert_int_equal(store_writer_add(world->writer, &(Sample){&world_cpu, now}), 0);
    assert_int_equal(store_writer_flush(world->writer, world->now, now, NULL), 0);
    world->now = now;
}

static void clock_steps_erase_hide_and_stretch_nothing(void **state) {
    World *world = *state;
    const time_t year = 365L * 86400, steps[] = {0, year, year, -year, -year, 0};
    nsec_t times[ELEMENTSOF(steps)];
    world_open(world, NULL);
    world->now = clock_now(CLOCK_REALTIME);
    begin_wait(world, 1, world->now);
    for (size_t i = 0; i < ELEMENTSOF(steps); i++) {
        wall_clock_step = steps[i];
        sample_and_flush_now(world);
        times[i] = world->now;
    }
    world_close(world, true);

    for (size_t i = 0; i < ELEMENTSOF(steps); i++) {
        CLEANUP(coverage_clear)
        Coverage day = coverage_of(world, "cpu", times[i] - NSEC_PER_DAY, times[i] + NSEC_PER_DAY);
        assert_int_equal(day.samples, 2);
    }
    CLEANUP(coverage_clear) Coverage all = coverage_of(world, "off-cpu", TIME_MIN, TIME_MAX);
    assert_in_range(all.value, 1, NSEC_PER_HOUR);
    assert_true(all.recorded < NSEC_PER_HOUR);
}

static void expired_files_are_deleted(void **state) {
    World *world = *state;
    world_open(world, &(StoreLimits){.max_age = 1});
    world_record(world, 10, NSEC_PER_SEC);
    assert_int_equal(world_size(world), 0);
}

static void an_import_is_all_or_nothing(void **state) {
    World *world = *state;
    for (int finish = 0; finish <= 1; finish++) {
        assert_int_equal(store_writer_open_import(world->path, &world->writer, NULL), 0);
        StoreWriter *second = NULL;
        assert_int_equal(store_writer_open(world->path, NULL, &second, NULL), -EBUSY);
        for (uint32_t tid = 0; tid < 100000; tid++) /* more threads than a segment takes */
            assert_int_equal(
                store_writer_add(world->writer, &(Sample){&world_cpu, WORLD_START, .tid = tid}), 0);
        world_close(world, finish);
        CLEANUP(coverage_clear) Coverage coverage = coverage_of(world, "cpu", TIME_MIN, TIME_MAX);
        assert_int_equal(coverage.samples, finish * 100000);
        assert_int_equal(coverage.store.segments, finish * 2);
    }
}

static void history_is_not_deleted_for_a_rewrite_that_cannot_fit(void **state) {
    World *world = *state;
    world_open(world, NULL);
    world_record(world, 10, NSEC_PER_SEC);
    world_close(world, true);
    assert_int_equal(store_writer_open_import(world->path, &world->writer, NULL), 0);
    world_record(world, 30000, NSEC_PER_MINUTE);
    world_close(world, true);

    world_open(world, &(StoreLimits){.max_size = world_size(world) / 4 * 5});
    world_flush(world, NSEC_PER_SEC);
    world_close(world, true);
    CLEANUP(coverage_clear) Coverage coverage = {0};
    Query query = world_query(world, &SELECTION_ALL);
    assert_int_equal(query_coverage(&query, &coverage, NULL), 0);
    assert_int_equal(coverage.store.samples, world->samples.count);
}

static void what_cannot_be_stored_is_refused(void **state) {
    World *world = *state;
    world_open(world, NULL);
    StoreWriter *writer = world->writer;
    assert_int_equal(store_writer_add(writer, &(Sample){&world_cpu, -1}), -ERANGE);
    assert_int_equal(store_writer_add(writer, &(Sample){&world_cpu, 1, INT64_MAX}), -ERANGE);
    assert_int_equal(store_writer_add(writer, &(Sample){&world_cpu, .depth = STORE_MAX_DEPTH + 1}),
                     -E2BIG);
    assert_int_equal(store_writer_set_limits(writer, &(StoreLimits){.max_size = 1}, NULL), -EINVAL);
}

static void a_full_disk_drops_counts_and_recovers(void **state) {
    World *world = *state;
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("tmpfs", world->path, "tmpfs", 0, "size=512k") < 0) {
        print_message("mounting a small filesystem needs root\n");
        assert_null(getenv("CI"));
        skip();
    }
    world_open(world, &(StoreLimits){.max_size = GIB});
    for (size_t flush = 0; flush < 150; flush++) /* it frees its own oldest data */
        world_record(world, 500, NSEC_PER_SEC);
    world_close(world, true);
    uint64_t history = world_size(world);

    char path[96], block[4096] = {0};
    (void)snprintf(path, sizeof(path), "%s/hog", world->path);
    CLEANUP(closep) int hog = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(unlink(path), 0);
    world_open(world, &(StoreLimits){.max_size = GIB});
    uint64_t taken = 0, dropped = 0;
    for (size_t flush = 0; dropped < 1000; flush++) { /* another program takes all that it frees */
        assert_true(flush < 1000);
        while (write(hog, block, sizeof(block)) > 0)
            ;
        for (size_t i = 0; i < 500; i++) {
            Sample sample = world_sample(world, NSEC_PER_SEC);
            assert_int_equal(store_writer_add(world->writer, &sample), 0);
        }
        taken += 490; /* the other ten stand for counters */
        assert_int_equal(store_writer_tally(world->writer, "samples.stored", 490), 0);
        int r = store_writer_flush(world->writer, world->now, world->now + NSEC_PER_SEC, NULL);
        assert_true(r == 0 || r == -ENOSPC);
        dropped += r < 0 ? 490 : 0;
        world->now += NSEC_PER_SEC;
    }
    assert_true(world_size(world) > history / 4);
    assert_int_equal(store_writer_tallied(world->writer, "samples.stored") + dropped, taken);

    closep(&hog);
    world_record(world, 500, NSEC_PER_SEC);
    world_close(world, true);
    CLEANUP(coverage_clear) Coverage coverage = coverage_of(world, "cpu", TIME_MIN, TIME_MAX);
    assert_int_equal(coverage_tally(&coverage, "lost.store_full"), dropped);
    assert_int_equal(coverage_tally(&coverage, "missed.counter_readings"), dropped / 49);
    assert_true(coverage.until >= world->now);
    assert_int_equal(umount(world->path), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(an_open_wait_counts_up_to_each_flush),
        WORLD_TEST(an_open_wait_goes_on_across_segments),
        WORLD_TEST(idle_threads_cost_nothing_after_the_first_flush),
        WORLD_TEST(gaps_tallies_and_notes_are_kept),
        WORLD_TEST(a_later_life_supersedes_an_earlier),
        WORLD_TEST(a_follower_sees_each_sample_once),
        WORLD_TEST(old_segments_are_thinned_before_any_is_deleted),
        cmocka_unit_test(only_both_clocks_together_expire_a_file),
        WORLD_TEST(clock_steps_erase_hide_and_stretch_nothing),
        WORLD_TEST(expired_files_are_deleted),
        WORLD_TEST(an_import_is_all_or_nothing),
        WORLD_TEST(history_is_not_deleted_for_a_rewrite_that_cannot_fit),
        WORLD_TEST(what_cannot_be_stored_is_refused),
        WORLD_TEST(a_full_disk_drops_counts_and_recovers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
