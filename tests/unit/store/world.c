#include "tests/unit/store/world.h"

#include <sys/stat.h>

#include "base/file.h"
#include "query/profile.h"
#include "store/listing.h"
#include "store/seal.h"

const EventType world_cpu = {"cpu", "nanoseconds", SHAPE_POINT, 20408163};
const EventType world_off_cpu = {"off-cpu", "nanoseconds", SHAPE_INTERVAL, 0};
const EventType world_heap = {"heap", "bytes", SHAPE_GAUGE, 0};
static const EventType fast_cpu = {"cpu", "nanoseconds", SHAPE_POINT, 1001001};
static const EventType disk = {"disk", "bytes", SHAPE_POINT, 0};
static const EventType counter = {"host.steal", "nanoseconds", SHAPE_INTERVAL, 0};

static const World blank = {
    .seed = 5,
    .max_depth = 3,
    .folder = "/tmp/retroprof-test-XXXXXX",
    .now = WORLD_START,
    .frames =
        {
            {"main", "shop", "aa"},
            {"serve", "shop", "aa", "serve.c", .source_line = 12},
            {"serve", "shop", "aa", "serve.c", .source_line = 99},
            {"serve", "shop", "bb"},
            {"read", "libc.so.6", "cc"},
            {NULL, "libc.so.6", "cc", .address = 0x4a20},
            {NULL, "libc.so.6", "cc", .address = 0xffffffff81000000},
            {"read", .kind = FRAME_KERNEL},
            {"schedule", .kind = FRAME_KERNEL},
            {"a.B.run", .kind = FRAME_JAVA_COMPILED},
            {"a.B.run", .kind = FRAME_JAVA_INLINED},
            {"a.B.\xff\n", .kind = FRAME_JAVA_INTERPRETED},
            {"", .kind = FRAME_JIT},
            {FRAME_NAME_INCOMPLETE, .kind = FRAME_MARKER},
        },
    .processes =
        {
            {10, 1, 10, 0, WORLD_START - NSEC_PER_HOUR, "bash", NULL, "root", "/bin/bash"},
            {20, 10, 1, 1000, WORLD_START - NSEC_PER_MINUTE, "java", "orders.jar", "ann"},
            {30, 20, ID_UNKNOWN, 1000, WORLD_START - NSEC_PER_SEC, "java", "billing.jar"},
            {40, ID_UNKNOWN, ID_UNKNOWN, ID_UNKNOWN, 0, "postgres"},
        },
    .cgroups = {{"/system.slice/shop.service"}, {"/system.slice/db.service/main"}, {"/"}},
};

int world_setup(void **state) {
    World *world = *state = malloc(sizeof(*world));
    if (!world)
        return -1;
    *world = blank;
    world->path = mkdtemp(world->folder);
    return world->path ? 0 : -1;
}

int world_teardown(void **state) {
    CLEANUP(freep) World *world = *state;
    store_writer_free(world->writer);
    ARRAY_FOREACH(sample, &world->samples)
        free((void *)sample->stack);
    array_clear(&world->samples);
    CLEANUP(closedirp) DIR *folder = opendir(world->path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        (void)unlinkat(dirfd(folder), entry->d_name, 0);
    return rmdir(world->path);
}

void world_open(World *world, const StoreLimits *limits) {
    assert_int_equal(store_writer_open(world->path, limits, &world->writer, NULL), 0);
}

void world_close(World *world, bool seal) {
    if (seal)
        assert_int_equal(store_writer_finish(world->writer, NULL), 0);
    store_writer_free(TAKE_PTR(world->writer));
}

Sample world_sample(World *world, nsec_t span) {
    static const EventType *const events[] = {&world_cpu,     &world_cpu,     &world_cpu, &fast_cpu,
                                              &world_off_cpu, &world_off_cpu, &disk,      &counter};
    static const Label states[] = {{"state", "sleeping"}, {"state", "runnable"}};
    static const char *const threads[] = {"http-1", "http-2", NULL};
    uint64_t *seed = &world->seed;
    size_t process = random_below(seed, WORLD_PROCESSES), thread = random_below(seed, 3);
    Sample sample = {
        .event = events[random_below(seed, ELEMENTSOF(events))],
        .time = world->now + (nsec_t)random_below(seed, span / NSEC_PER_MSEC) * NSEC_PER_MSEC,
        .host = process == 3 ? "db" : "web",
        .process = &world->processes[process],
        .cgroup = &world->cgroups[process % WORLD_CGROUPS],
        .tid = world->processes[process].pid + thread,
        .thread = threads[thread],
        .cpu = random_below(seed, 4),
        .depth = random_below(seed, world->max_depth + 1),
    };
    sample.value = (uint64_t)sample.event->period ?: random_below(seed, (uint64_t)1 << 40);
    if (sample.event->period == 0)
        sample.duration = (nsec_t)random_below(seed, 3 * span);
    if (sample.event == &disk)
        sample.count = random_below(seed, 5);
    if (sample.event == &world_off_cpu) {
        sample.labels = &states[random_below(seed, 2)];
        sample.label_count = 1;
    }
    if (sample.event == &counter) {
        sample.process = NULL;
        sample.cpu = ID_UNKNOWN;
        sample.depth = 0;
    }

    Frame **stack = calloc(sample.depth + 1, sizeof(Frame *));
    assert_non_null(stack);
    for (size_t i = 0; stack && i < sample.depth; i++)
        stack[i] = &world->frames[random_below(seed, 1 + random_below(seed, WORLD_FRAMES))];
    sample.stack = stack;
    assert_int_equal(ARRAY_PUSH(&world->samples, sample), 0);
    return sample;
}

void world_flush(World *world, nsec_t span) {
    assert_int_equal(store_writer_flush(world->writer, world->now, world->now + span, NULL), 0);
    world->now += span;
}

void world_record(World *world, size_t count, nsec_t span) {
    for (size_t i = 0; i < count; i++) {
        Sample sample = world_sample(world, span);
        assert_int_equal(store_writer_add(world->writer, &sample), 0);
    }
    world_flush(world, span);
}

void world_take_samples(World *world, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Sample sample = world_sample(world, NSEC_PER_SEC);
        assert_int_equal(store_writer_add(world->writer, &sample), 0);
    }
    assert_int_equal(store_writer_tally(world->writer, "samples.taken", count), 0);
    assert_int_equal(store_writer_tally(world->writer, "samples.stored", count), 0);
}

void world_make_sums(World *world) {
    world_open(world, &(StoreLimits){.max_age = 9999 * NSEC_PER_DAY, .samples_per_sum = 1});
    while (store_writer_has_backlog(world->writer)) {
        (void)usleep(1000);
        store_writer_tend(world->writer);
    }
    world_close(world, true);
}

void world_record_summed(World *world, size_t segments, size_t count) {
    for (size_t i = 0; i < segments; i++) {
        world_open(world, &(StoreLimits){.samples_per_sum = UINT64_MAX});
        world_record(world, count, 20 * NSEC_PER_SEC);
        world_close(world, true);
        /* So that no sum is made of many small files meanwhile. */
        if (i % 32 == 31)
            world_make_sums(world);
    }
    world_make_sums(world);
}

size_t world_count_sums(const World *world, unsigned level) {
    CLEANUP(closep) int fd = open(world->path, O_RDONLY | O_CLOEXEC);
    CLEANUP(array_clear) SumFiles sums = {0};
    assert_int_equal(store_list_range(fd, (FileRange){0}, NULL, &sums), 0);
    size_t count = 0;
    ARRAY_FOREACH(sum, &sums)
        count += sum->level == level;
    return count;
}

void world_thin(const World *world, size_t index) {
    CLEANUP(freep) char *path = world_file(world, index);
    CLEANUP(closep) int input = open(path, O_RDONLY | O_CLOEXEC);
    assert_int_equal(unlink(path), 0);
    CLEANUP(closep) int output = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(seal_file(input, output, &(SealOptions){.thin = true}), 0);
}

void world_begin_wait(World *world, uint32_t tid, nsec_t time) {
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

char *world_file(const World *world, size_t index) {
    CLEANUP(closep) int fd = open(world->path, O_RDONLY | O_CLOEXEC);
    CLEANUP(array_clear) StoreFiles files = {0};
    char *path = NULL;
    assert_int_equal(store_list(fd, &files), 0);
    assert_true(
        index < files.count &&
        asprintf(&path, "%s/%s", world->path, store_file_name(files.items[index].number).text) > 0);
    return path;
}

uint64_t world_size(const World *world) {
    CLEANUP(closedirp) DIR *folder = opendir(world->path);
    uint64_t size = 0;
    struct stat status;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            size += status.st_size;
    return size;
}

Query world_query(const World *world, const Selection *selection) {
    return (Query){.stores = &world->path, .store_count = 1, .selection = selection};
}

Coverage world_coverage(const World *world, const char *event, nsec_t since, nsec_t until) {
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

static uint64_t hash_number(uint64_t hash, uint64_t number) {
    hash ^= number;
    return random_next(&hash);
}

uint64_t hash_text(uint64_t hash, const char *text) {
    for (const char *at = text; at && *at; at++)
        hash = hash * 1099511628211 + (uint8_t)*at;
    return hash_number(hash, text != NULL);
}

uint64_t hash_sample(const Sample *sample) {
    const ProcessInfo process = sample->process ? *sample->process : (ProcessInfo){0};
    const uint64_t numbers[] = {
        sample->time,       sample->duration,      sample->value, sample->count,
        sample->tid,        sample->cpu,           process.pid,   sample->event->period,
        process.parent_pid, process.namespace_pid, process.uid,   process.start_time,
    };
    const char *const texts[] = {
        sample->event->name, sample->event->unit,  sample->host,
        sample->thread,      sample->cgroup->path, process.name,
        process.app,         process.user,         process.executable,
    };
    uint64_t hash = 0;
    for (size_t i = 0; i < ELEMENTSOF(numbers); i++)
        hash = hash_number(hash, numbers[i]);
    for (size_t i = 0; i < ELEMENTSOF(texts); i++)
        hash = hash_text(hash, texts[i]);
    for (size_t i = 0; i < sample->label_count; i++)
        hash = hash_text(hash_text(hash, sample->labels[i].key), sample->labels[i].value);
    for (size_t i = 0; i < sample->depth; i++) {
        const Frame *frame = sample->stack[i];
        hash = hash_text(hash_text(hash_text(hash, frame->name), frame->module), frame->build_id);
        hash = hash_number(hash_text(hash, frame->source_file), frame->source_line);
        hash = hash_number(hash_number(hash, frame->address), frame->kind);
    }
    return hash;
}
