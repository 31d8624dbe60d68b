/* Any window and filter gives what a naive pass over the samples gives, from journals, from sealed
 * segments with their totals, and from sums. Results are compared as sums of value times
 * hash, which differ if any value is in the wrong place. */
#include "base/file.h"
#include "query/functions.h"
#include "query/profile.h"
#include "query/snapshot.h"
#include "query/timeline.h"
#include "store/segment.h"
#include "tests/unit/store/world.h"

typedef struct Filter {
    const char *selector, *value;
    bool (*takes)(const Sample *sample);
} Filter;

typedef struct Question {
    Selection selection;
    const Filter *filters[3];
    Key key;
    bool names_late;
} Question;

static bool has_frame(const Sample *sample, const char *name) {
    for (size_t i = 0; i < sample->depth; i++)
        if (sample->stack[i]->name && streq(sample->stack[i]->name, name))
            return true;
    return false;
}

#define PREDICATE(name, condition)      \
    static bool name(const Sample *s) { \
        return condition;               \
    }
#define PID (s->process ? s->process->pid : 0)
PREDICATE(anything, true)
PREDICATE(is_cpu, streq(s->event->name, "cpu"))
PREDICATE(is_off_cpu, s->event == &world_off_cpu)
PREDICATE(is_wall, is_cpu(s) || is_off_cpu(s))
PREDICATE(is_disk, streq(s->event->name, "disk"))
PREDICATE(is_counter, !s->process)
PREDICATE(in_db_unit, strstr(s->cgroup->path, "db.service"))
PREDICATE(in_system, s->cgroup->path[1])
PREDICATE(on_web, streq(s->host, "web"))
PREDICATE(is_java, PID == 20 || PID == 30)
PREDICATE(is_orders, PID == 20)
PREDICATE(is_from_bash, PID == 10 || is_java(s))
PREDICATE(is_sleeping, s->labels &&streq(s->labels->value, "sleeping"))
PREDICATE(is_http, s->thread)
PREDICATE(is_tid_21, s->process && s->tid == 21)
PREDICATE(on_low_cpu, s->cpu < 2)
PREDICATE(serves, has_frame(s, "serve"))
PREDICATE(never_schedules, !has_frame(s, "schedule"))

static const Filter events[] = {
    {"event", "cpu", is_cpu},   {"event", "off-cpu", is_off_cpu}, {"event", "wall", is_wall},
    {"event", "disk", is_disk}, {"event", "host.*", is_counter},
};

static const Filter filters[] = {
    {"host", "*", anything},
    {"unit", "db", in_db_unit},
    {"cgroup", "/sys/fs/cgroup/system.slice/", in_system},
    {"host", "web", on_web},
    {"process", "j*", is_java},
    {"app", "orders.jar", is_orders},
    {"user", "1000", is_java},
    {"pid", "20,30", is_java},
    {"descendants", "10", is_from_bash},
    {"label", "state=sleeping", is_sleeping},
    {"frames", "java,kernel", anything},
    {"match", "^serve$", serves},
    {"exclude", "sched", never_schedules},
    {"through", "serve", serves},
    {"thread", "http-?", is_http},
    {"tid", "21", is_tid_21},
    {"cpu", "0,1", on_low_cpu},
};

/* It makes a nameless frame one with a function that has a name. */
static const char *name_late(void *context, const Frame *frame) {
    return frame->address == 0x4a20 ? "read" : NULL;
}

static Question random_question(World *world) {
    uint64_t *seed = &world->seed;
    size_t count = ELEMENTSOF(filters);
    size_t first = random_below(seed, 2) ? random_below(seed, count) : 0;
    size_t second = random_below(seed, 3) ? 0 : random_below(seed, count);
    Question question = {
        .selection = SELECTION_ALL,
        .filters = {&events[random_below(seed, ELEMENTSOF(events))], &filters[first],
                    &filters[second]},
        .key = {random_below(seed, KEY_KIND_COUNT), "state"},
        .names_late = random_below(seed, 4) == 0,
    };
    if (first != second && streq(filters[first].selector, filters[second].selector))
        question.filters[2] = question.filters[1];
    for (size_t i = 0; i < ELEMENTSOF(question.filters); i++)
        assert_int_equal(selection_add(&question.selection, question.filters[i]->selector,
                                       question.filters[i]->value, NULL),
                         0);

    uint64_t milliseconds = (world->now - WORLD_START) / NSEC_PER_MSEC;
    nsec_t a = WORLD_START + (nsec_t)random_below(seed, milliseconds) * NSEC_PER_MSEC;
    nsec_t b = WORLD_START + (nsec_t)random_below(seed, milliseconds) * NSEC_PER_MSEC;
    if (random_below(seed, 4) == 0) { /* which totals by minute can answer */
        a -= a % NSEC_PER_MINUTE;
        b -= b % NSEC_PER_MINUTE;
    }
    if (random_below(seed, 3))
        question.selection.since = MIN(a, b);
    if (random_below(seed, 3))
        question.selection.until = MAX(a, b);
    return question;
}

static uint64_t value_before(const Sample *sample, nsec_t time) {
    nsec_t passed = MIN(MAX(time, sample->time) - sample->time, sample->duration);
    return (uint64_t)((unsigned __int128)sample->value * passed / sample->duration);
}

static bool naive_value(const Question *question, const Sample *sample, nsec_t since, nsec_t until,
                        uint64_t *ret) {
    since = MAX(since, question->selection.since);
    until = MIN(until, question->selection.until);
    for (size_t i = 0; i < ELEMENTSOF(question->filters); i++)
        if (!question->filters[i]->takes(sample))
            return false;
    bool is_interval = sample->event->shape == SHAPE_INTERVAL && sample->duration > 0;
    *ret = is_interval ? value_before(sample, until) - value_before(sample, since) : sample->value;
    return since < until && sample->time < until &&
           sample->time + (is_interval ? sample->duration : 1) > since;
}

static uint64_t naive_duration(const Question *question, const Sample *sample) {
    if (sample->event->shape != SHAPE_INTERVAL || sample->duration == 0)
        return sample->duration * MAX(sample->count, 1);
    return MIN(sample->time + sample->duration, question->selection.until) -
           MAX(sample->time, question->selection.since);
}

static uint64_t hash_function(const Frame *frame, const char *name) {
    return hash_text(hash_text(frame->kind == FRAME_KERNEL, name), frame->module);
}

/* The functions to show, outermost first. */
static size_t naive_stack(const Question *question, const Sample *sample, uint64_t *functions) {
    size_t depth = 0;
    for (size_t i = 0; i < sample->depth; i++) {
        const Frame *frame = sample->stack[i];
        char offset[64];
        (void)snprintf(offset, sizeof(offset), "libc.so.6+0x%llx",
                       (unsigned long long)frame->address);
        const char *late = question->names_late ? name_late(NULL, frame) : NULL;
        uint32_t kinds = question->selection.frame_kinds;
        if (kinds == 0 || kinds & 1U << frame->kind)
            functions[depth++] = hash_function(frame, frame->name ?: late ?: offset);
    }
    return depth;
}

static uint64_t naive_group(const Question *question, const Sample *sample) {
    CLEANUP(buffer_clear) Buffer text = {0};
    key_append_value(question->key, sample, &text);
    return hash_text(0, buffer_text(&text));
}

typedef struct Truth {
    uint64_t samples, value, count, duration, stacks, groups, self, total;
} Truth;

static Truth naive_truth(const World *world, const Question *question) {
    Truth truth = {0};
    ARRAY_FOREACH(sample, &world->samples) {
        uint64_t value, functions[WORLD_MAX_DEPTH];
        if (!naive_value(question, sample, TIME_MIN, TIME_MAX, &value))
            continue;
        size_t depth = naive_stack(question, sample, functions);
        uint64_t stack = naive_group(question, sample);
        truth.groups += stack * value;
        for (size_t i = depth; i-- > 0;) {
            stack = stack * 31 + functions[i];
            bool is_outermost = true;
            for (size_t j = 0; j < i; j++)
                is_outermost &= functions[j] != functions[i];
            truth.total += is_outermost ? functions[i] * value : 0;
        }
        truth.samples++;
        truth.value += value;
        truth.count += sample->count;
        truth.duration += naive_duration(question, sample);
        truth.stacks += stack * value;
        truth.self += depth ? functions[depth - 1] * value : 0;
    }
    return truth;
}

static void check_profile(const Query *query, const Question *question, const Truth *truth) {
    CLEANUP(profile_clear) Profile profile = {0}, flat = {0};
    assert_int_equal(query_profile(query, &(ProfileOptions){&question->key, 1}, &profile, NULL), 0);
    uint64_t stacks = 0, count = 0, groups = 0;
    ARRAY_FOREACH(entry, &profile.entries) {
        uint64_t stack = hash_text(0, profile.groups.items[entry->group].values[0]);
        for (uint32_t node = entry->node; node != 0; node = profile.nodes.items[node].parent) {
            const Frame *frame = &profile.frames.items[profile.nodes.items[node].frame];
            stack = stack * 31 + hash_function(frame, frame->name);
        }
        stacks += stack * entry->amount.value;
        count += entry->amount.count;
    }
    assert_int_equal(profile.coverage.samples, truth->samples);
    assert_int_equal(profile.coverage.value, truth->value);
    assert_int_equal(profile.coverage.damage.count, 0);
    assert_int_equal(stacks, truth->stacks);
    assert_int_equal(count, truth->count);

    assert_int_equal(query_profile(query, &(ProfileOptions){&question->key, 1, true}, &flat, NULL),
                     0);
    Amount sum = {0};
    ARRAY_FOREACH(group, &flat.groups) {
        groups += hash_text(0, group->values[0]) * group->amount.value;
        amount_add(&sum, &group->amount);
    }
    assert_int_equal(groups, truth->groups);
    assert_int_equal(sum.count, truth->count);
    assert_int_equal(sum.duration, truth->duration);
}

static void check_functions(const Query *query, const Truth *truth) {
    CLEANUP(functions_clear) Functions functions = {0};
    assert_int_equal(query_functions(query, BY_FUNCTION, &functions, NULL), 0);
    uint64_t self = 0, total = 0;
    ARRAY_FOREACH(row, &functions.rows) {
        self += hash_function(&row->frame, row->frame.name) * row->self;
        total += hash_function(&row->frame, row->frame.name) * row->total;
    }
    assert_int_equal(functions.coverage.samples, truth->samples);
    assert_int_equal(functions.coverage.value, truth->value);
    assert_int_equal(self, truth->self);
    assert_int_equal(total, truth->total);
}

static void check_timeline(const World *world, const Query *query, const Question *question,
                           nsec_t step, const Truth *truth) {
    CLEANUP(timeline_clear) Timeline timeline = {0};
    TimelineOptions options = {.step = step, .keys = &question->key, .key_count = 1};
    assert_int_equal(query_timeline(query, &options, &timeline, NULL), 0);
    assert_int_equal(timeline.coverage.samples, truth->samples);
    assert_int_equal(timeline.coverage.value, truth->value);
    for (size_t i = 0; i < timeline.step_count; i++) {
        nsec_t since = timeline.start + (nsec_t)i * step;
        uint64_t found = 0, expected = 0, value;
        ARRAY_FOREACH(series, &timeline.series)
            found += hash_text(0, series->values[0]) * series->steps[i];
        ARRAY_FOREACH(sample, &world->samples)
            if (naive_value(question, sample, since, since + step, &value))
                expected += naive_group(question, sample) * value;
        assert_int_equal(found, expected);
    }
}

static void ask_questions(World *world, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Question question = random_question(world);
        Query query = world_query(world, &question.selection);
        query.hooks.name_frame = question.names_late ? name_late : NULL;
        Truth truth = naive_truth(world, &question);
        check_profile(&query, &question, &truth);
        check_functions(&query, &truth);
        check_timeline(world, &query, &question,
                       i % 2 ? 2 * NSEC_PER_MINUTE : 77001 * NSEC_PER_MSEC, &truth);
        selection_clear(&question.selection);
    }
}

static int sum_hashes(void *sum, const Sample *sample) {
    *(uint64_t *)sum += hash_sample(sample);
    return 0;
}

static void check_every_field(const World *world, const char *path) {
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    assert_int_equal(selection_add(&selection, "event", "*", NULL), 0);
    uint64_t found = 0, expected = 0;
    ARRAY_FOREACH(sample, &world->samples)
        expected += hash_sample(sample);
    assert_int_equal(query_samples(&(Query){&path, 1, &selection}, sum_hashes, &found, NULL, NULL),
                     0);
    assert_int_equal(found, expected);
}

static bool file_has(const World *world, size_t index, PartKind kind) {
    CLEANUP(freep) char *path = world_file(world, index);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    CLEANUP(segment_clear) Segment segment;
    assert_int_equal(segment_open(fd, lseek(fd, 0, SEEK_END), 0, &segment), 0);
    assert_int_equal(segment_load_index(&segment), 0);
    ARRAY_FOREACH(part, &segment.index.parts)
        if (part->kind == kind)
            return true;
    return false;
}

/* Shallow stacks repeat, and so get totals by stack; deep ones do not. */
static void record_segments(World *world, size_t count) {
    for (size_t i = 0; i < count; i++) {
        world->max_depth = i % 2 ? WORLD_MAX_DEPTH : 1;
        world_open(world, NULL);
        for (size_t flush = 0; flush < 5; flush++)
            world_record(world, i % 2 ? 200 : 1200, 20 * NSEC_PER_SEC);
        world_close(world, true);
    }
}

static void sealed_and_live_segments_agree_with_the_samples(void **state) {
    World *world = *state;
    record_segments(world, 4);
    assert_true(file_has(world, 0, PART_STACK_TOTALS));
    assert_false(file_has(world, 1, PART_STACK_TOTALS));
    world_open(world, NULL);
    for (size_t flush = 0; flush < 5; flush++)
        world_record(world, 200, 20 * NSEC_PER_SEC);
    check_every_field(world, world->path);
    ask_questions(world, 200);
}

static char *take_snapshot(World *world) {
    char *path;
    assert_true(asprintf(&path, "%s/copy.rprof", world->path) > 0);
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    Query query = world_query(world, &SELECTION_ALL);
    assert_int_equal(store_writer_open_snapshot(fd, &world->writer, NULL), 0);
    assert_int_equal(query_snapshot(&query, world->writer, NULL, NULL), 0);
    world_close(world, true);
    return path;
}

static void a_snapshot_holds_every_field(void **state) {
    World *world = *state;
    record_segments(world, 2);
    CLEANUP(freep) char *path = take_snapshot(world);
    check_every_field(world, path);
}

static void sums_agree_with_the_samples(void **state) {
    World *world = *state;
    world_record_summed(world, 70, 60);
    assert_int_equal(world_count_sums(world, 1), 8);
    assert_int_equal(world_count_sums(world, 2), 1);
    ask_questions(world, 120);
}

static Amount disk_amount(const char *path) {
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    assert_int_equal(selection_add(&selection, "event", "disk", NULL), 0);
    CLEANUP(profile_clear) Profile profile = {0};
    assert_int_equal(
        query_profile(&(Query){&path, 1, &selection}, &(ProfileOptions){0}, &profile, NULL), 0);
    return profile.groups.items[0].amount;
}

static void a_snapshot_of_thinned_data_keeps_the_mean_latency(void **state) {
    World *world = *state;
    record_segments(world, 1);
    Amount before = disk_amount(world->path);
    world_thin(world, 0);
    CLEANUP(freep) char *path = take_snapshot(world);
    Amount after = disk_amount(path);
    assert_int_equal(after.count, before.count);
    /* A mean loses less than a nanosecond for each request. */
    assert_in_range(after.duration, before.duration - before.count, before.duration);
    assert_true(before.duration > 1000 * before.count);
}

static void pruning_keeps_the_totals(void **state) {
    World *world = *state;
    world->max_depth = WORLD_MAX_DEPTH;
    for (size_t i = 0; i < 3; i++) {
        world_open(world, NULL);
        world_record(world, i == 0 ? 30000 : 3000, NSEC_PER_MINUTE);
        world_close(world, true);
    }
    Question question = {SELECTION_ALL, {&events[0], &filters[0], &filters[0]}};
    Query query = world_query(world, &question.selection);
    Truth truth = naive_truth(world, &question);
    uint64_t whole_size = world_size(world);

    for (size_t max_nodes = 2; max_nodes < 10000; max_nodes *= 7) {
        CLEANUP(profile_clear) Profile profile = {0};
        assert_int_equal(
            query_profile(&query, &(ProfileOptions){.max_nodes = max_nodes}, &profile, NULL), 0);
        assert_in_range(profile.nodes.count, 2, max_nodes);
        assert_true(profile.pruned_value > 0);
        assert_int_equal(profile.groups.items[0].amount.value, truth.value);
    }
    world_thin(world, 0);
    assert_true(world_size(world) < whole_size);
    check_functions(&query, &truth);
}

static void a_gauge_is_never_summed_over_time(void **state) {
    World *world = *state;
    const uint64_t readings[] = {500, 900, 700};
    world_open(world, NULL);
    for (size_t i = 0; i < ELEMENTSOF(readings); i++) {
        for (size_t part = 0; part < 4; part++) { /* two classes in each of two processes */
            Frame *class = &world->frames[part % 2];
            Sample sample = {&world_heap,     world->now, .value = readings[i],
                             .stack = &class, .depth = 1, .process = &world->processes[part / 2]};
            assert_int_equal(store_writer_add(world->writer, &sample), 0);
        }
        world_flush(world, NSEC_PER_SEC);
    }
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    assert_int_equal(selection_add(&selection, "event", "heap", NULL), 0);
    Query query = world_query(world, &selection);

    CLEANUP(functions_clear) Functions functions = {0};
    assert_int_equal(query_functions(&query, BY_FUNCTION, &functions, NULL), 0);
    assert_int_equal(functions.coverage.value, 4 * 700);
    CLEANUP(timeline_clear) Timeline timeline = {0};
    assert_int_equal(
        query_timeline(&query, &(TimelineOptions){.step = NSEC_PER_HOUR}, &timeline, NULL), 0);
    assert_int_equal(timeline.series.items[0].steps[0], 4 * 900);
}

static int cancel(void *context, uint64_t done, uint64_t total) {
    return -ETIMEDOUT;
}

static void a_query_can_be_stopped(void **state) {
    World *world = *state;
    record_segments(world, 1);
    Query query = world_query(world, &SELECTION_ALL);
    query.hooks.progress = cancel;
    Profile profile = {0};
    assert_int_equal(query_profile(&query, &(ProfileOptions){0}, &profile, NULL), -ETIMEDOUT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(sealed_and_live_segments_agree_with_the_samples),
        WORLD_TEST(a_snapshot_holds_every_field),
        WORLD_TEST(sums_agree_with_the_samples),
        WORLD_TEST(a_snapshot_of_thinned_data_keeps_the_mean_latency),
        WORLD_TEST(pruning_keeps_the_totals),
        WORLD_TEST(a_gauge_is_never_summed_over_time),
        WORLD_TEST(a_query_can_be_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
