/* Allocation by malloc() and its kin. A sample is stored once it is known whether its block was
 * freed: when that happens, or when its process or the recording ends. */
#include <bpf/bpf.h>

#include "daemon/sources/probes.h"
#include "daemon/sources/stash.h"
#include "symbolizer/allocator_site.h"

#define SWEEP_INTERVAL NSEC_PER_SEC
#define MAX_STASH_SIZE 2000000

typedef struct Block {
    struct block_key key;
    Process *process;
    uint64_t size;
    const char *freed; /* the label, once it is known */
    Stashed sample;
    bool is_stashed;
} Block;

typedef struct MallocSource {
    Probes probes;
    Table blocks; /* by serial number */
    Table live;   /* by struct block_key: the serial number */
    Stash stash;
    uint64_t last_serial;
    nsec_t swept_at;
} MallocSource;

static const char *const programs[ALLOCATOR_SITE_KINDS] = {
    [SITE_RETURN] = "on_allocator_return", [SITE_FILL] = "on_allocator_fill",
    [SITE_FREE] = "on_block_free",         [SITE_MALLOC] = "on_malloc",
    [SITE_CALLOC] = "on_calloc",           [SITE_REALLOC] = "on_realloc",
    [SITE_MEMALIGN] = "on_memalign",       [SITE_POSIX_MEMALIGN] = "on_posix_memalign",
};

/* Kind by kind, so that no call is noted before its return and its free can be. */
static const char *find_sites(const SourceConfig *config, const MappedFile *file,
                              ProbeSites *sites) {
    const Index *index = mapped_file_index(file);
    for (uint64_t kind = 0; index && kind < ALLOCATOR_SITE_KINDS; kind++) {
        Cursor found = index_allocator_sites(index);
        for (size_t i = 0; i < MIN(found.size / sizeof(AllocatorSite), ALLOCATOR_MAX_SITES); i++) {
            AllocatorSite site;
            cursor_read(&found, &site, sizeof(site));
            if (site.kind == kind && ARRAY_PUSH(sites, (ProbeSite){site.address, programs[kind]}))
                return PROBES_OUT_OF_MEMORY;
        }
    }
    return NULL;
}

static const ProbePlan plan = {
    .event = EVENT_MALLOC,
    .find_sites = find_sites,
    .late_tally = "missed.first_allocations",
};

static int init(void *state, const SourceConfig *config) {
    *(MallocSource *)state =
        (MallocSource){probes_of_none(config, &plan), TABLE_OF(uint64_t, Block),
                       TABLE_OF(struct block_key, uint64_t), stash_of_none()};
    return 0;
}

static void clear(void *state) {
    MallocSource *source = state;
    probes_clear(&source->probes);
    for (size_t i = 0; i < source->blocks.count; i++)
        process_unref(((Block *)table_value(&source->blocks, i))->process);
    table_clear(&source->blocks);
    table_clear(&source->live);
    stash_clear(&source->stash);
}

static int store_sample(const MallocSource *source, Sample sample, uint64_t size,
                        const char *freed) {
    const EventSink *sink = &source->probes.config->sink;
    if (!freed)
        (void)store_writer_tally(sink->writer, "missed.frees", 1);
    sample.count = MAX((sample.value + size / 2) / size, 1);
    return event_sink_add(sink, EVENT_MALLOC, sample, &(Label){"freed", freed ?: "unknown"}, 1);
}

static void forget_block(MallocSource *source, size_t index) {
    Block *block = table_value(&source->blocks, index);
    if (!block->freed)
        table_remove(&source->live, &block->key);
    process_unref(block->process);
    table_remove_at(&source->blocks, index);
}

static void settle_block(MallocSource *source, size_t index, const char *freed) {
    Block *block = table_value(&source->blocks, index);
    table_remove(&source->live, &block->key);
    block->freed = freed;
    if (!block->is_stashed)
        return;
    (void)store_sample(source, stash_get(&source->stash, &block->sample), block->size, freed);
    forget_block(source, index);
}

static void note_free(MallocSource *source, const struct block_key *key) {
    const uint64_t *serial = table_get(&source->live, key);
    ssize_t index = serial ? table_find(&source->blocks, serial) : -ENOENT;
    if (index >= 0)
        settle_block(source, index, "yes");
}

/* Here samples and frees still come in the order in which they happened. */
static void hold(void *state, RawSample *sample) {
    MallocSource *source = state;
    struct malloc_detail *detail = &sample->detail->malloc;
    note_free(source, &detail->block); /* its address would not be given out again otherwise */
    detail->serial = ++source->last_serial;
    uint64_t *live = detail->block.address ? table_ensure(&source->live, &detail->block) : NULL;
    Block *block = live ? table_ensure(&source->blocks, &detail->serial) : NULL;
    if (block) {
        *live = detail->serial;
        *block = (Block){detail->block, process_ref(sample->process), detail->size};
    }
    pipeline_add(source->probes.config->pipeline, sample);
}

static bool take_record(void *state, const struct record_header *header) {
    if (header->type == RECORD_BLOCK_FREED)
        note_free(state, &((const struct block_freed_record *)header)->block);
    return header->type == RECORD_BLOCK_FREED;
}

/* The innermost function is the allocator's own, as the probe is at its return. */
static void drop_allocator_frame(Sample *sample) {
    while (sample->depth > 1 && sample->stack[--sample->depth]->is_inlined)
        continue;
}

static int store_malloc(const EventSink *sink, const RawSample *raw, Sample sample) {
    MallocSource *source = raw->source;
    const struct malloc_detail *detail = &raw->detail->malloc;
    drop_allocator_frame(&sample);
    ssize_t index = table_find(&source->blocks, &detail->serial);
    Block *block = index < 0 ? NULL : table_value(&source->blocks, index);
    if (block && !block->freed && stash_size(&source->stash) < MAX_STASH_SIZE &&
        stash_put(&source->stash, &sample, &block->sample) >= 0) {
        block->is_stashed = true;
        return 0;
    }
    int r = store_sample(source, sample, detail->size, block ? block->freed : NULL);
    if (block)
        forget_block(source, index);
    return r;
}

static void settle_unfreed(MallocSource *source, bool of_all) {
    int sampled_blocks = programs_map_fd(source->probes.config->programs, "sampled_blocks");
    for (size_t i = source->blocks.count; i-- > 0;) {
        const Block *block = table_value(&source->blocks, i);
        if (block->freed || !(of_all || block->process->end_time))
            continue;
        /* BPF forgets a block at its free, also where it cannot tell of that. */
        bool is_live = bpf_map_delete_elem(sampled_blocks, &block->key) == 0;
        settle_block(source, i, is_live ? "no" : "yes");
    }
}

static void advance(void *state) {
    MallocSource *source = state;
    probes_advance(&source->probes);
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    if (now - source->swept_at < SWEEP_INTERVAL)
        return;
    source->swept_at = now;
    settle_unfreed(source, false);
}

static void finish(void *state) {
    settle_unfreed(state, true);
}

const SourceOps malloc_source = {
    .events = EVENT_BIT(EVENT_MALLOC),
    .polls = true,
    .state_size = sizeof(MallocSource),
    .init = init,
    .clear = clear,
    .hold = hold,
    .take_record = take_record,
    .store = store_malloc,
    .advance = advance,
    .stop = probes_stop,
    .finish = finish,
    .has_probed = probes_cover,
};
