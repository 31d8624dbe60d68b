/* The only writer of the arena, which BPF reads on every CPU without a lock.
 *
 * - Data is copied to unused room first, and then one atomic word is made to point to it. Within an
 *   epoch no room is used twice, so a walk may follow a pointer that has since been replaced.
 * - A process's ranges are never edited: a change publishes a new copy.
 * - A place in the arena that the daemon remembers, as a Binary's directory, holds only with the
 *   epoch in which it was made.
 * - Leaving something out is always safe, as BPF then hands the walk over. So nothing is published
 *   for a process whose mappings are in doubt, or that has ended or run exec since the sample. */
#include "daemon/processes/code_publisher.h"

#include <sys/mman.h>

#include "base/log.h"
#include "walk/walk.h"

#define ARENA_SIZE (ARENA_WORDS * sizeof(uint64_t))
/* Of more CODE_RUNTIME in one mapping, the rules are loaded on need. */
#define MAX_RUNTIME_CODE ((uint64_t)4 << 20)
/* Neighbours are loaded together: 256 KiB of code, whose rows take some 30 KiB. */
enum {
    GRANULES_PER_LOAD = 16
};
/* One file cannot take the arena. Beyond this, 1 GiB of code, BPF sees code without rules. */
enum {
    MAX_GRANULES = ARENA_WORDS / 16
};

struct CodePublisher {
    uint64_t *arena;
    uint64_t epoch;
    size_t used, evictions;
    ARRAY(struct code_range) ranges;
};

/* BPF may be reading: a word must change in one piece, and after what it points to. */
static void store_word(CodePublisher *publisher, size_t at, const void *value) {
    uint64_t word;
    memcpy(&word, value, sizeof(word));
    __atomic_store_n(&publisher->arena[at], word, __ATOMIC_SEQ_CST);
}

/* The entries go first, so that no walk of the new epoch finds one of the old. */
static void start_epoch(CodePublisher *publisher) {
    for (size_t at = ARENA_PROCESSES_AT; publisher->epoch > 0 && at < ARENA_FIRST_FREE; at++)
        store_word(publisher, at, &(struct process_entry){0});
    publisher->epoch++;
    store_word(publisher, ARENA_EPOCH_AT, &publisher->epoch);
    /* A walk that reads anything which is overwritten from here on must also see the new epoch. */
    __sync_synchronize();
    publisher->used = ARENA_FIRST_FREE;
}

int code_publisher_new(const Programs *programs, CodePublisher **ret) {
    CLEANUP(freep) CodePublisher *publisher = calloc(1, sizeof(*publisher));
    if (!publisher)
        return -ENOMEM;
    publisher->arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                            programs_map_fd(programs, "arena"), 0);
    if (publisher->arena == MAP_FAILED)
        return negative_errno();
    start_epoch(publisher);
    *ret = TAKE_PTR(publisher);
    return 0;
}

void code_publisher_free(CodePublisher *publisher) {
    if (!publisher)
        return;
    munmap(publisher->arena, ARENA_SIZE);
    array_clear(&publisher->ranges);
    free(publisher);
}

/* Copies `content`, or zeros, into the arena. Returns the place, or 0 if the arena is full. */
static uint32_t place(CodePublisher *publisher, const void *content, size_t words) {
    if (words > ARENA_WORDS - publisher->used)
        return 0;
    uint64_t *room = publisher->arena + publisher->used;
    if (content)
        memcpy(room, content, words * sizeof(*room));
    else
        memset(room, 0, words * sizeof(*room));
    publisher->used += words;
    return room - publisher->arena;
}

static int load_granule(CodePublisher *publisher, const Binary *binary, uint64_t first,
                        uint64_t offset) {
    const struct unwind_row *rows;
    size_t count = index_granule_rows(binary->index, first + offset, &rows);
    struct granule_rows loaded = {ARENA_NO_RULE_AT, 1};
    if (count > 0)
        loaded = (struct granule_rows){place(publisher, rows, count), count};
    if (!loaded.at)
        return -ENOSPC;
    store_word(publisher, binary->directory.at + offset, &loaded);
    return 0;
}

static int load_rules(CodePublisher *publisher, Binary *binary, uint64_t address) {
    uint64_t first;
    size_t count = MIN(index_granules(binary->index, &first), (size_t)MAX_GRANULES);
    if (binary->directory_epoch != publisher->epoch) {
        binary->directory =
            (struct code_directory){place(publisher, NULL, count), count, CODE_FILE};
        if (!binary->directory.at)
            return -ENOSPC;
        binary->directory_epoch = publisher->epoch;
    }

    uint64_t needed = (address >> UNWIND_GRANULE_BITS) - first;
    if (needed >= count || publisher->arena[binary->directory.at + needed] != 0)
        return 0;
    uint64_t from = needed - needed % GRANULES_PER_LOAD;
    int r = 0;
    for (uint64_t offset = from; r >= 0 && offset < MIN(from + GRANULES_PER_LOAD, count); offset++)
        r = load_granule(publisher, binary, first, offset);
    return r;
}

static struct code_range describe_range(const CodePublisher *publisher, const Mapping *mapping,
                                        bool has_own_loader) {
    struct code_range range = {mapping->start, mapping->end, .directory.kind = CODE_NOT_LOADED};
    const MappedFile *file = mapping->file;
    uint64_t bias, first;
    const Index *index = mapping_index(mapping, &bias);
    if (mapping_holds_generated_code(mapping) || (has_own_loader && mapping_is_not_elf(mapping))) {
        range.directory.kind = CODE_GENERATED;
    } else if (index && file->binary->directory_epoch == publisher->epoch) {
        index_granules(index, &first);
        range.origin = bias + (first << UNWIND_GRANULE_BITS);
        range.directory = file->binary->directory;
    } else if (!index && mapped_file_is_settled(file)) {
        /* Hand-overs are what has it opened or indexed again. */
        bool may_recover = file->state == FILE_FAILED || binary_may_recover(file->binary);
        range.directory.kind = may_recover ? CODE_UNAVAILABLE : CODE_FILE;
    }
    return range;
}

/* The part of a mapping that is CODE_RUNTIME, which is empty for nearly all. */
static AddressRange runtime_code_in(const Mapping *mapping, uint64_t *ret_bias) {
    const Index *index = mapping_index(mapping, ret_bias);
    AddressRange own = index ? runtime_code_of_index(index, *ret_bias) : (AddressRange){0};
    own = (AddressRange){MAX(own.start, mapping->start), MIN(own.end, mapping->end)};
    return own.start < own.end ? own : (AddressRange){mapping->end, mapping->end};
}

/* A runtime's steps leave no addresses by which these would be loaded on need. */
static int load_runtime_rules(CodePublisher *publisher, const Mapping *mapping) {
    uint64_t bias;
    AddressRange own = runtime_code_in(mapping, &bias);
    if (own.start == own.end)
        return 0;
    const uint64_t stride = (uint64_t)GRANULES_PER_LOAD * UNWIND_GRANULE_SIZE;
    uint64_t last = MIN(own.end - own.start - 1, MAX_RUNTIME_CODE);
    int r = 0;
    for (uint64_t offset = 0; r >= 0 && offset < last + stride; offset += stride)
        r = load_rules(publisher, mapping->file->binary, own.start - bias + MIN(offset, last));
    return r;
}

static int list_parts(CodePublisher *publisher, const Mapping *mapping, struct code_range range) {
    uint64_t bias;
    AddressRange own = runtime_code_in(mapping, &bias);
    const uint64_t bounds[] = {range.start, own.start, own.end, range.end};
    for (size_t i = 0; i + 1 < ELEMENTSOF(bounds); i++) {
        struct code_range part = {bounds[i], bounds[i + 1], range.origin, range.directory};
        if (i == 1)
            part.directory.kind = CODE_RUNTIME;
        if (part.start < part.end && ARRAY_PUSH(&publisher->ranges, part) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int list_ranges(CodePublisher *publisher, const AddressSpace *space, bool all) {
    bool has_own_loader = address_space_has_own_loader(space);
    publisher->ranges.count = 0;
    ARRAY_FOREACH(mapping, &space->mappings) {
        /* The vsyscall page, which BPF's search would take for the lowest. */
        if (mapping->start > INT64_MAX)
            break;
        int r = load_runtime_rules(publisher, mapping);
        if (r < 0)
            return r;
        struct code_range range = describe_range(publisher, mapping, has_own_loader);
        if ((all || range.directory.kind != CODE_NOT_LOADED) &&
            list_parts(publisher, mapping, range) < 0)
            return -ENOMEM;
    }
    return 0;
}

static struct process_entry entry_at(const CodePublisher *publisher, size_t at) {
    struct process_entry entry;
    memcpy(&entry, publisher->arena + at, sizeof(entry));
    return entry;
}

/* The place of an entry for `owner` in the bucket of `pid`, or 0. */
static size_t find_entry(const CodePublisher *publisher, uint32_t pid, uint32_t owner) {
    for (size_t i = 0; i < PROCESS_BUCKET_SIZE; i++)
        if (entry_at(publisher, PROCESS_BUCKET_AT(pid) + i).pid == owner)
            return PROCESS_BUCKET_AT(pid) + i;
    return 0;
}

static size_t choose_entry(CodePublisher *publisher, uint32_t pid) {
    return find_entry(publisher, pid, pid)
               ?: find_entry(publisher, pid, 0)
               ?: PROCESS_BUCKET_AT(pid) + publisher->evictions++ % PROCESS_BUCKET_SIZE;
}

static bool holds_code(const CodePublisher *publisher, size_t at, const struct process_code *code) {
    return at && memcmp(publisher->arena + at, code, sizeof(*code)) == 0 &&
           memcmp(publisher->arena + at + PROCESS_CODE_WORDS, publisher->ranges.items,
                  publisher->ranges.count * sizeof(struct code_range)) == 0;
}

static int publish_ranges(CodePublisher *publisher, Process *process, const DaemonWalk *walk) {
    /* BPF then ends most such walks itself. */
    bool all = process_has_dead_ends(process);
    /* An interpreter is published before any walk has brought rules. */
    int r = list_ranges(publisher, process->space, all || (walk->interpreter && !walk->word_count));
    if (r < 0 || publisher->ranges.count == 0)
        return r;

    const struct task_identity *task = walk->task;
    struct process_code code = {
        task->start_time,
        task->exec_id,
        {walk->interpreter, walk->has_stepper, all, publisher->ranges.count}};
    size_t at = choose_entry(publisher, task->pid);
    if (holds_code(publisher, entry_at(publisher, at).code_at, &code) &&
        entry_at(publisher, at).pid == task->pid)
        return 0;

    struct process_entry entry = {task->pid, place(publisher, &code, PROCESS_CODE_WORDS)};
    if (!entry.code_at ||
        !place(publisher, publisher->ranges.items, publisher->ranges.count * CODE_RANGE_WORDS) ||
        (walk->interpreter && !place(publisher, &walk->capture_layout, CAPTURE_LAYOUT_WORDS)))
        return -ENOSPC;
    store_word(publisher, at, &entry);
    process->is_published = true;
    return 0;
}

static int publish(CodePublisher *publisher, Process *process, const DaemonWalk *walk) {
    const __u64 *words = walk->words;
    for (size_t i = 0; i < walk->word_count; i++) {
        const Mapping *mapping = word_type(words[i]) == WORD_NATIVE
                                     ? address_space_find(process->space, words[i])
                                     : NULL;
        uint64_t bias;
        if (!mapping || !mapping_index(mapping, &bias))
            continue;
        /* A signal trampoline's word is one past the address that BPF looks up. */
        int r = load_rules(publisher, mapping->file->binary, words[i] - bias);
        if (r >= 0)
            r = load_rules(publisher, mapping->file->binary, words[i] - bias - 1);
        if (r < 0)
            return r;
    }
    return publish_ranges(publisher, process, walk);
}

void code_publisher_publish(CodePublisher *publisher, Process *process, const DaemonWalk *walk) {
    if (process->end_time || process->scan != SCAN_NOT_NEEDED || !process->space ||
        process->exec_id != walk->task->exec_id)
        return;
    process->dead_ends += walk->met_dead_end && !process_has_dead_ends(process);
    if (publish(publisher, process, walk) == -ENOSPC) {
        log_debug("the arena of unwind rules is full; starting it again");
        start_epoch(publisher);
        (void)publish(publisher, process, walk);
    }
}

void code_publisher_set_naming(CodePublisher *publisher, uint64_t seed, uint64_t era) {
    store_word(publisher, ARENA_NAME_SEED_AT, &seed);
    store_word(publisher, ARENA_NAME_ERA_AT, &era);
}

void code_publisher_withdraw(CodePublisher *publisher, Process *process) {
    uint32_t pid = process->info.pid;
    size_t at = process->is_published ? find_entry(publisher, pid, pid) : 0;
    if (at)
        store_word(publisher, at, &(struct process_entry){0});
    process->is_published = false;
}
