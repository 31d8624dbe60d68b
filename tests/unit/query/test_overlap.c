/* Stores that hold the same samples give together what one store with all of them gives. */
#include <sys/stat.h>

#include "base/file.h"
#include "query/functions.h"
#include "query/profile.h"
#include "query/snapshot.h"
#include "query/timeline.h"
#include "tests/unit/scratch.h"
#include "tests/unit/store/world.h"

#define SEGMENT_SPAN (100 * NSEC_PER_SEC)
#define SEGMENTS 3

static const char *const events[] = {"cpu", "off-cpu", "disk", "host.steal"};

/* As from a real recorder: it has one timer, and a thread's waits follow each other. */
static void record_flush(World *world, nsec_t *busy_until, nsec_t span) {
    for (size_t i = 0; i < 300; i++) {
        Sample sample = world_sample(world, span);
        if (sample.event->period > 0)
            sample.event = &world_cpu;
        if (sample.event->shape == SHAPE_INTERVAL) {
            nsec_t *until = &busy_until[sample.process ? sample.tid : 0];
            sample.time = MAX(*until, world->now);
            sample.duration = 1 + (nsec_t)random_below(&world->seed, i % 2 ? span / 4 : 300000);
            sample.value = sample.duration;
            if (sample.time + sample.duration > world->now + span)
                continue;
            *until = sample.time + sample.duration;
        }
        assert_int_equal(store_writer_add(world->writer, &sample), 0);
    }
    assert_int_equal(store_writer_tally(world->writer, "samples.stored", 300), 0);
    world_flush(world, span);
}

/* The last segment stays a journal. */
static void record(World *world) {
    nsec_t busy_until[64] = {0};
    for (size_t segment = 0; segment < SEGMENTS; segment++) {
        world_open(world, NULL);
        for (size_t flush = 0; flush < 5; flush++)
            record_flush(world, busy_until, SEGMENT_SPAN / 5);
        world_close(world, segment + 1 < SEGMENTS);
    }
}

/* Times are milliseconds from the world's start. `selector` may be NULL. */
static Path save(World *world, const char *name, nsec_t since, nsec_t until, const char *selector,
                 const char *value) {
    Path path = scratch_path((void **)&world->path, name);
    CLEANUP(selection_clear)
    Selection selection = {WORLD_START + since * NSEC_PER_MSEC,
                           WORLD_START + until * NSEC_PER_MSEC};
    if (selector)
        assert_int_equal(selection_add(&selection, selector, value, NULL), 0);
    CLEANUP(closep) int fd = open(path.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    Query query = world_query(world, &selection);
    assert_int_equal(store_writer_open_snapshot(fd, &world->writer, NULL), 0);
    assert_int_equal(query_snapshot(&query, world->writer, NULL, NULL), 0);
    world_close(world, true);
    return path;
}

typedef struct Answer {
    Amount amount;
    uint64_t functions, steps; /* sums of value times hash */
    uint64_t stored;
    bool has_doubt;
} Answer;

static Answer ask(const char *const *stores, const Selection *selection) {
    Query query = {stores, 0, selection};
    while (stores[query.store_count])
        query.store_count++;
    CLEANUP(profile_clear) Profile profile = {0};
    CLEANUP(functions_clear) Functions functions = {0};
    CLEANUP(timeline_clear) Timeline timeline = {0};
    assert_int_equal(query_profile(&query, &(ProfileOptions){0}, &profile, NULL), 0);
    assert_int_equal(query_functions(&query, BY_FUNCTION, &functions, NULL), 0);
    assert_int_equal(
        query_timeline(&query, &(TimelineOptions){.step = NSEC_PER_MINUTE}, &timeline, NULL), 0);

    Answer answer = {.stored = coverage_tally(&profile.coverage, "samples.stored"),
                     .has_doubt = profile.coverage.overlap_doubt};
    ARRAY_FOREACH(group, &profile.groups)
        amount_add(&answer.amount, &group->amount);
    ARRAY_FOREACH(row, &functions.rows)
        answer.functions += hash_text(0, row->frame.name) * row->total;
    ARRAY_FOREACH(series, &timeline.series)
        for (size_t i = 0; i < timeline.step_count; i++)
            answer.steps += (timeline.start + i * NSEC_PER_MINUTE) * series->steps[i];
    return answer;
}

#define STORES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void assert_same_event(const char *const *merged, const char *const *whole,
                              const Selection *selection) {
    Answer found = ask(merged, selection), expected = ask(whole, selection);
    assert_int_equal(found.amount.value, expected.amount.value);
    assert_int_equal(found.amount.samples, expected.amount.samples);
    assert_int_equal(found.amount.count, expected.amount.count);
    assert_int_equal(found.amount.duration, expected.amount.duration);
    assert_int_equal(found.functions, expected.functions);
    assert_int_equal(found.steps, expected.steps);
    assert_int_equal(found.stored, expected.stored);
    assert_false(found.has_doubt);
}

static void assert_same(const char *const *merged, const char *const *whole, Span window) {
    for (size_t i = 0; i < ELEMENTSOF(events); i++) {
        CLEANUP(selection_clear) Selection selection = {window.since, window.until};
        assert_int_equal(selection_add(&selection, "event", events[i], NULL), 0);
        assert_same_event(merged, whole, &selection);
    }
}

#define ALL_TIME ((Span){TIME_MIN, TIME_MAX})

static void a_store_and_its_snapshot_count_once(void **state) {
    static const char *const selectors[][2] = {
        {NULL}, {"unit", "db"}, {"match", "serve"}, {"cpu", "1"}, {"frames", "kernel"}};
    World *world = *state;
    record(world);
    for (size_t i = 0; i < ELEMENTSOF(selectors); i++) {
        nsec_t since = (nsec_t)random_below(&world->seed, 140000);
        Path part = save(world, "part", since, since + 150000, selectors[i][0], selectors[i][1]);
        assert_same(STORES(part.text, world->path), STORES(world->path), ALL_TIME);
        assert_same(STORES(world->path, part.text), STORES(world->path),
                    (Span){WORLD_START + 99 * NSEC_PER_SEC, WORLD_START + 211 * NSEC_PER_SEC});
    }
}

static void overlapping_snapshots_count_once(void **state) {
    World *world = *state;
    record(world);
    for (size_t i = 0; i < 4; i++) {
        nsec_t times[6] = {0};
        for (size_t t = 1; t < ELEMENTSOF(times); t++)
            times[t] = times[t - 1] + 6000 + (nsec_t)random_below(&world->seed, 54000);
        Path a = save(world, "a", times[0], times[2], NULL, NULL);
        Path b = save(world, "b", times[3], times[5], NULL, NULL);
        Path c = save(world, "c", times[1], times[4], NULL, NULL);
        Path whole = save(world, "whole", times[0], times[5], NULL, NULL);
        assert_same(STORES(a.text, b.text, c.text), STORES(whole.text), ALL_TIME);
        assert_same(STORES(c.text, b.text, a.text), STORES(whole.text), ALL_TIME);
    }
}

static void snapshots_with_different_selectors_give_their_union(void **state) {
    World *world = *state;
    record(world);
    Path with = save(world, "with", 0, 300000, "match", "serve");
    Path without = save(world, "without", 0, 300000, "exclude", "serve");
    Path unit = save(world, "unit", 0, 300000, "unit", "db");
    assert_same(STORES(with.text, unit.text, without.text), STORES(world->path), ALL_TIME);
}

static const char *name_late(void *calls, const Frame *frame) {
    ++*(size_t *)calls;
    return "late";
}

static void a_snapshot_with_late_names_counts_once(void **state) {
    World *world = *state;
    world_open(world, NULL);
    Frame nameless = {.module = "libx.so", .build_id = "ab12", .address = 0x40};
    Sample sample = {&world_cpu,
                     WORLD_START + NSEC_PER_SEC,
                     .value = 7,
                     .process = world->processes,
                     .stack = (Frame *[]){&nameless},
                     .depth = 1};
    assert_int_equal(store_writer_add(world->writer, &sample), 0);
    world_flush(world, SEGMENT_SPAN);
    world_close(world, true);

    Path named = scratch_path((void **)&world->path, "named");
    CLEANUP(closep) int fd = open(named.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    size_t calls = 0;
    Query query = world_query(world, &SELECTION_ALL);
    query.hooks = (QueryHooks){.name_frame = name_late, .name_context = &calls};
    assert_int_equal(store_writer_open_snapshot(fd, &world->writer, NULL), 0);
    assert_int_equal(query_snapshot(&query, world->writer, NULL, NULL), 0);
    world_close(world, true);
    assert_int_equal(calls, 1);
    assert_same_event(STORES(named.text, world->path), STORES(world->path), &SELECTION_ALL);
}

static void thinned_data_counts_once_or_says_that_it_may_not(void **state) {
    World *world = *state;
    record(world);
    Path before = save(world, "before", 30000, 130000, NULL, NULL);
    Path unthinned = scratch_path((void **)&world->path, "unthinned");
    CLEANUP(freep) char *first = world_file(world, 0);
    CLEANUP(freep) char *copy = NULL;
    assert_true(asprintf(&copy, "%s%s", unthinned.text, strrchr(first, '/')) > 0);
    assert_int_equal(mkdir(unthinned.text, 0700), 0);
    assert_int_equal(link(first, copy), 0);
    world_thin(world, 0);
    Path after = save(world, "after", 0, 130000, NULL, NULL);
    assert_same(STORES(before.text, world->path), STORES(world->path), ALL_TIME);
    assert_same(STORES(after.text, world->path), STORES(world->path), ALL_TIME);
    assert_true(ask(STORES(before.text, after.text), &SELECTION_ALL).has_doubt);
    assert_true(ask(STORES(unthinned.text, after.text), &SELECTION_ALL).has_doubt);
    assert_int_equal(unlink(copy), 0);
    assert_int_equal(rmdir(unthinned.text), 0);

    /* Thinned data has threads too, so the snapshot adds nothing. */
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    assert_int_equal(selection_add(&selection, "tid", "21", NULL), 0);
    assert_same_event(STORES(world->path, before.text), STORES(world->path), &selection);
}

static void a_gauge_is_not_doubled(void **state) {
    World *world = *state;
    world_open(world, NULL);
    Sample reading = {&world_heap, WORLD_START + NSEC_PER_SEC, .value = 7,
                      .process = world->processes};
    assert_int_equal(store_writer_add(world->writer, &reading), 0);
    world_flush(world, SEGMENT_SPAN);
    world_close(world, true);
    Path copy = save(world, "copy", 0, 5000, NULL, NULL);
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    assert_int_equal(selection_add(&selection, "event", "heap", NULL), 0);
    assert_same_event(STORES(copy.text, world->path), STORES(world->path), &selection);
    assert_int_equal(ask(STORES(copy.text, world->path), &selection).amount.value, 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_store_and_its_snapshot_count_once),
        WORLD_TEST(overlapping_snapshots_count_once),
        WORLD_TEST(snapshots_with_different_selectors_give_their_union),
        WORLD_TEST(a_snapshot_with_late_names_counts_once),
        WORLD_TEST(thinned_data_counts_once_or_says_that_it_may_not),
        WORLD_TEST(a_gauge_is_not_doubled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
