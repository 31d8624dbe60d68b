/* What thinned files, sums and estimates keep exact, and how near the rest is. */
#include <math.h>

#include "base/file.h"
#include "query/functions.h"
#include "query/profile.h"
#include "query/timeline.h"
#include "tests/unit/store/world.h"

#define STACKS 1500

static Selection selecting(const char *event) {
    Selection selection = SELECTION_ALL;
    assert_int_equal(selection_add(&selection, "event", event, NULL), 0);
    return selection;
}

static uint64_t hash_by_process_and_second(const World *world, const char *event) {
    CLEANUP(selection_clear) Selection selection = selecting(event);
    Query query = world_query(world, &selection);
    CLEANUP(timeline_clear) Timeline timeline = {0};
    TimelineOptions options = {NSEC_PER_SEC, .keys = &(Key){KEY_PID}, .key_count = 1};
    assert_int_equal(query_timeline(&query, &options, &timeline, NULL), 0);
    uint64_t hash = 0;
    ARRAY_FOREACH(series, &timeline.series)
        for (size_t i = 0; i < timeline.step_count; i++)
            hash += hash_text(i, series->values[0]) * series->steps[i];
    return hash;
}

/* Of the table of functions, and of the totals by app that the stacks add up to. */
static uint64_t hash_totals(const Query *query) {
    CLEANUP(functions_clear) Functions functions = {0};
    CLEANUP(profile_clear) Profile profile = {0};
    assert_int_equal(query_functions(query, BY_FUNCTION, &functions, NULL), 0);
    assert_true(functions.coverage.drawn_squares == 0);
    ProfileOptions by_app = {&(Key){KEY_APP}, 1, .may_estimate = true};
    assert_int_equal(query_profile(query, &by_app, &profile, NULL), 0);
    uint64_t hash = profile.coverage.samples;
    ARRAY_FOREACH(row, &functions.rows)
        hash += hash_text(hash_text(row->self, row->frame.name) + row->total, row->frame.module);
    ARRAY_FOREACH(group, &profile.groups)
        hash +=
            hash_text(hash_text(group->amount.value, "") + group->amount.count, group->values[0]);
    return hash;
}

static uint64_t hash_all_totals(const World *world) {
    static const char *const events[] = {"cpu", "off-cpu", "disk"};
    uint64_t hash = 0;
    for (size_t i = 0; i < ELEMENTSOF(events); i++) {
        CLEANUP(selection_clear) Selection selection = selecting(events[i]);
        Query query = world_query(world, &selection);
        query.estimate_stacks = STACKS / 10;
        hash = hash * 31 + hash_totals(&query);
    }
    return hash;
}

typedef struct Kept {
    const World *world;
    Table recorded; /* the hashes of the samples, without what thinning changes */
    size_t count;
} Kept;

static uint64_t hash_without_amounts(Sample sample) {
    sample.value = sample.count = sample.duration = 0;
    return hash_sample(&sample);
}

static int check_kept(void *context, const Sample *sample) {
    Kept *kept = context;
    kept->count++;
    assert_true(table_find(&kept->recorded, &(uint64_t){hash_without_amounts(*sample)}) >= 0);
    return 0;
}

static void thinning_keeps_whole_samples_and_exact_totals(void **state) {
    World *world = *state;
    world->max_depth = WORLD_MAX_DEPTH;
    world_open(world, NULL);
    world_record(world, 40000, 10 * NSEC_PER_SEC);
    world_close(world, true);
    uint64_t totals = hash_all_totals(world), seconds = hash_by_process_and_second(world, "cpu");
    uint64_t disk = hash_by_process_and_second(world, "disk"), size = world_size(world);
    world_thin(world, 0);
    assert_int_equal(hash_all_totals(world), totals);
    assert_int_equal(hash_by_process_and_second(world, "cpu"), seconds);
    assert_int_equal(hash_by_process_and_second(world, "disk"), disk);
    assert_true(world_size(world) < size / 2);

    Kept kept = {world, TABLE_OF_KEYS(uint64_t)};
    ARRAY_FOREACH(sample, &world->samples)
        assert_true(table_intern(&kept.recorded, &(uint64_t){hash_without_amounts(*sample)}) >= 0);
    CLEANUP(coverage_clear) Coverage coverage = {0};
    Query query = world_query(world, &SELECTION_ALL);
    assert_int_equal(query_samples(&query, check_kept, &kept, &coverage, NULL), 0);
    table_clear(&kept.recorded);
    assert_in_range(kept.count, coverage.samples / 16, coverage.samples / 12);
    assert_int_equal(coverage.resolution, NSEC_PER_SEC);
    assert_true(coverage_margin(&coverage) > 0 && !coverage.is_estimate);
}

static void thinning_keeps_what_is_rare_or_heavy(void **state) {
    World *world = *state;
    Frame *usual = &world->frames[0], *rare = &world->frames[1], *heavy = &world->frames[4];
    world_open(world, NULL);
    for (nsec_t i = 0; i < 5000; i++) {
        Sample sample = {&world_off_cpu,
                         world->now + i * NSEC_PER_MSEC,
                         i == 700 ? 90000 : 1000,
                         i == 700 ? 90000 : 1000,
                         .process = &world->processes[i == 300],
                         .stack = i == 300   ? &rare
                                  : i == 700 ? &heavy
                                             : &usual,
                         .depth = 1};
        assert_int_equal(store_writer_add(world->writer, &sample), 0);
    }
    world_close(world, true);
    world_thin(world, 0);
    static const char *const names[] = {"serve", "read", "main"};
    static const uint64_t values[] = {1000, 90000, 4998000};
    for (size_t i = 0; i < ELEMENTSOF(names); i++) {
        CLEANUP(selection_clear) Selection selection = selecting("off-cpu");
        assert_int_equal(selection_add(&selection, "through", names[i], NULL), 0);
        Query query = world_query(world, &selection);
        CLEANUP(profile_clear) Profile profile = {0};
        assert_int_equal(query_profile(&query, &(ProfileOptions){0}, &profile, NULL), 0);
        assert_int_equal(profile.groups.items[0].amount.value, values[i]);
        assert_int_equal(profile.groups.items[0].amount.duration, values[i]);
    }
}

static double share_through(const Profile *profile, const char *name, bool as_leaf) {
    uint64_t value = 0;
    ARRAY_FOREACH(entry, &profile->entries) {
        bool is_through = false;
        for (uint32_t node = entry->node; node != 0;
             node = as_leaf ? 0 : profile->nodes.items[node].parent)
            is_through |= streq(profile->frames.items[profile->nodes.items[node].frame].name, name);
        value += is_through ? entry->amount.value : 0;
    }
    return (double)value / (double)profile->coverage.value;
}

static void check_estimate(const World *world, Selection *selection, bool is_estimate) {
    Query query = world_query(world, selection), exact = query;
    query.estimate_stacks = exact.estimate_stacks = STACKS;
    exact.is_exact = true;
    CLEANUP(profile_clear) Profile found = {0}, truth = {0};
    ProfileOptions options = {.may_estimate = true};
    assert_int_equal(query_profile(&query, &options, &found, NULL), 0);
    assert_int_equal(query_profile(&exact, &options, &truth, NULL), 0);
    assert_false(truth.coverage.is_estimate);
    assert_int_equal(found.coverage.is_estimate, is_estimate);
    assert_int_equal(found.coverage.value, truth.coverage.value);
    assert_int_equal(found.coverage.samples, truth.coverage.samples);
    assert_int_equal(found.coverage.recorded, truth.coverage.recorded);
    double margin = coverage_margin(&found.coverage);
    assert_true(margin < 1.3 / sqrt(STACKS) && (!is_estimate || found.entries.count < 2 * STACKS));
    for (size_t i = 0; i < 2 * WORLD_FRAMES; i++) {
        const char *name = world->frames[i / 2].name ?: "";
        assert_true(fabs(share_through(&found, name, i % 2) - share_through(&truth, name, i % 2)) <=
                    1.5 * margin);
    }
}

static void an_estimate_is_within_its_margin_and_a_narrow_one_is_exact(void **state) {
    World *world = *state;
    world->max_depth = WORLD_MAX_DEPTH;
    world_record_summed(world, 18, 8000);
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    check_estimate(world, &selection, true);
    selection.since = WORLD_START + 50 * NSEC_PER_SEC;
    check_estimate(world, &selection, true);
    assert_int_equal(selection_add(&selection, "pid", "20", NULL), 0);
    check_estimate(world, &selection, true);
    assert_int_equal(selection_add(&selection, "through", FRAME_NAME_INCOMPLETE, NULL), 0);
    check_estimate(world, &selection, false);
}

static void flip_byte(const char *path, off_t offset) {
    CLEANUP(closep) int fd = open(path, O_RDWR | O_CLOEXEC);
    uint8_t byte;
    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    byte ^= 0x10;
    assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
}

static char *first_sum(const World *world, uint64_t *ret_size) {
    CLEANUP(closep) int fd = open(world->path, O_RDONLY | O_CLOEXEC);
    CLEANUP(array_clear) SumFiles sums = {0};
    char *path = NULL;
    assert_int_equal(store_list_range(fd, (FileRange){0}, NULL, &sums), 0);
    assert_true(sums.count > 0 &&
                asprintf(&path, "%s/%s", world->path, sum_file_name(sums.items).text) > 0);
    *ret_size = sums.count > 0 ? sums.items->size : 0;
    return path;
}

static void a_sum_stands_in_for_its_files_unless_it_is_damaged(void **state) {
    World *world = *state;
    world_record_summed(world, 8, 100);
    Query query = world_query(world, &SELECTION_ALL);
    uint64_t totals = hash_totals(&query), size;
    CLEANUP(freep) char *sum = first_sum(world, &size), *file = world_file(world, 3);

    size_t noticed = 0;
    for (uint64_t offset = 0; offset < size; offset += 41) {
        flip_byte(sum, (off_t)offset);
        CLEANUP(functions_clear) Functions functions = {0};
        assert_int_equal(query_functions(&query, BY_FUNCTION, &functions, NULL), 0);
        assert_int_equal(functions.coverage.damage.count, 0);
        noticed += functions.coverage.damaged_sum != NULL;
        assert_int_equal(hash_totals(&query), totals);
        flip_byte(sum, (off_t)offset);
    }
    assert_true(noticed > size / 41 / 3); /* the rest is of other events */

    flip_byte(file, 0);
    CLEANUP(functions_clear) Functions functions = {0};
    assert_int_equal(query_functions(&query, BY_FUNCTION, &functions, NULL), 0);
    assert_int_equal(functions.coverage.damage.count, 0);
    assert_int_equal(functions.coverage.store.segments, 8);
}

static uint64_t count_samples(const World *world) {
    CLEANUP(functions_clear) Functions functions = {0};
    Query query = world_query(world, &SELECTION_ALL);
    assert_int_equal(query_functions(&query, BY_FUNCTION, &functions, NULL), 0);
    CLEANUP(coverage_clear) Coverage of_files = world_coverage(world, "cpu", TIME_MIN, TIME_MAX);
    assert_int_equal(functions.coverage.samples, of_files.samples);
    return of_files.samples;
}

static void a_sum_does_not_outlive_its_files(void **state) {
    World *world = *state;
    world_record_summed(world, 16, 100);
    uint64_t whole = count_samples(world);
    CLEANUP(freep) char *file = world_file(world, 2);
    assert_int_equal(unlink(file), 0);
    assert_true(count_samples(world) < whole);
    world_make_sums(world);
    assert_int_equal(world_count_sums(world, 1), 1);

    for (size_t i = 7; i < 15; i++)
        world_thin(world, i);
    world_make_sums(world);
    assert_int_equal(world_count_sums(world, 1), 1);
    assert_true(count_samples(world) < whole);

    world_open(world, &(StoreLimits){.max_age = 1});
    world_close(world, true);
    assert_int_equal(world_size(world), 0);
}

static void sums_of_overlapping_stores_count_once(void **state) {
    World *world = *state;
    world_record_summed(world, 8, 100);
    CLEANUP(freep) char *file = world_file(world, 3);
    Query one = world_query(world, &SELECTION_ALL);
    Query both = {(const char *[]){file, world->path}, 2, &SELECTION_ALL};
    assert_int_equal(hash_totals(&both), hash_totals(&one));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(thinning_keeps_whole_samples_and_exact_totals),
        WORLD_TEST(thinning_keeps_what_is_rare_or_heavy),
        WORLD_TEST(an_estimate_is_within_its_margin_and_a_narrow_one_is_exact),
        WORLD_TEST(a_sum_stands_in_for_its_files_unless_it_is_damaged),
        WORLD_TEST(a_sum_does_not_outlive_its_files),
        WORLD_TEST(sums_of_overlapping_stores_count_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
