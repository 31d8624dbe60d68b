/* A sample is named in three steps: its words become entries, innermost first; an interpreter's
 * captured frames are spliced in; and the entries are laid out from the outermost, with their
 * inlined calls.
 *
 * - Each sample is tallied once, as stored or as lost. Why a stack is incomplete or a frame has no
 *   name is tallied only if the sample was stored.
 * - One place in the stack is always left for the marker [incomplete], so a stack that was cut
 *   never passes for a whole one.
 * - The cache is keyed by the version of a binary or of the kernel's symbols. A version changes
 *   when its frames are freed, so a stale entry is never found and nothing has to be purged.
 * - Frames are borrowed, and none is used after namer_store() returns, except through the cache. */
#include "daemon/pipeline/namer.h"

#include "daemon/pipeline/frame_cache.h"
#include "daemon/pipeline/runtime_tallies.h"

static const char *const incomplete_tallies[WALK_STATUS_COUNT] = {
    [WALK_TOO_DEEP] = "incomplete.too_deep",
    [WALK_NO_RULE] = "incomplete.no_unwind_rule",
    [WALK_UNSUPPORTED_RULE] = "incomplete.unsupported_unwind_rule",
    [WALK_UNREADABLE_STACK] = "incomplete.unreadable_stack",
    [WALK_UNMAPPED_CODE] = "incomplete.unmapped_code",
    [WALK_GENERATED_CODE] = "incomplete.generated_code",
    [WALK_32_BIT] = "incomplete.32_bit_process",
    [WALK_STACK_COPY_SHORT] = "incomplete.stack_copy_too_short",
    [WALK_RUNTIME_FRAME] = "incomplete.java_frame",
    [WALK_RULES_LATE] = "incomplete.rules_came_late",
    [WALK_WAIT_OVER] = "incomplete.wait_was_over",
    [WALK_ALLOCATION_UNSEEN] = "incomplete.allocation_not_seen",
    [WALK_INTERPRETER_FRAME] = "incomplete.interpreter_frame",
    [WALK_STACK_SWITCH] = "incomplete.switching_stacks",
};

typedef enum Unnamed {
    UNNAMED_NO_SYMBOL,
    UNNAMED_FILE_GONE,
    UNNAMED_FILE_BROKEN,
    UNNAMED_FILE_SLOW,
    UNNAMED_UNMAPPED,
    UNNAMED_GENERATED,
    UNNAMED_KERNEL,
    UNNAMED_INTERPRETED,
    UNNAMED_COUNT,
} Unnamed;

static const char *const unnamed_tallies[UNNAMED_COUNT] = {
    [UNNAMED_NO_SYMBOL] = "unnamed.no_symbol",
    [UNNAMED_FILE_GONE] = "unnamed.file_gone",
    [UNNAMED_FILE_BROKEN] = "unnamed.file_broken",
    [UNNAMED_FILE_SLOW] = "unnamed.file_too_slow",
    [UNNAMED_UNMAPPED] = "unnamed.unmapped_code",
    [UNNAMED_GENERATED] = "unnamed.generated_code",
    [UNNAMED_KERNEL] = "unnamed.kernel",
    [UNNAMED_INTERPRETED] = "unnamed.interpreted_code",
};

#define MAX_OWN_FRAMES (USER_MAX_FRAMES + STORE_MAX_DEPTH)

/* Where a native frame's address lies in its file. */
typedef struct Place {
    const Mapping *mapping;
    Binary *binary; /* NULL without an index */
    uint64_t bias;
} Place;

struct Namer {
    NamerConfig config;
    EventType timer;
    Frame incomplete, unknown, unknown_generated, unknown_kernel;
    FrameCache cache;
    RuntimeTallies runtimes;

    /* Of the sample at hand. */
    NamedStack stack;
    Place places[SAMPLE_MAX_WORDS];
    Frame own_frames[MAX_OWN_FRAMES];
    size_t own_frame_count;
    bool lines_came_late, lines_are_unreadable;
    /* What is stored is the end of these, from `outermost` on. */
    Frame *frames[STORE_MAX_DEPTH];
    uint32_t lines[STORE_MAX_DEPTH];
    size_t outermost;
    uint64_t unnamed[UNNAMED_COUNT];
};

int namer_new(const NamerConfig *config, Namer **ret) {
    Namer *namer = calloc(1, sizeof(*namer));
    if (!namer)
        return -ENOMEM;
    namer->config = *config;
    namer->timer = *event_type(EVENT_CPU);
    namer->timer.period = config->period;
    namer->incomplete = (Frame){.name = FRAME_NAME_INCOMPLETE, .kind = FRAME_MARKER};
    namer->unknown = (Frame){.name = FRAME_NAME_UNKNOWN, .kind = FRAME_MARKER};
    namer->unknown_generated = (Frame){.name = FRAME_NAME_UNKNOWN, .kind = FRAME_JIT};
    namer->unknown_kernel = (Frame){.name = FRAME_NAME_UNKNOWN, .kind = FRAME_KERNEL};
    *ret = namer;
    return 0;
}

void namer_free(Namer *namer) {
    if (namer)
        array_clear(&namer->stack.frames);
    free(namer);
}

static Frame *unnamed(Namer *namer, Unnamed reason, Frame *stand_in) {
    namer->unnamed[reason]++;
    return stand_in;
}

/* Unlike any binary's version. */
static uint64_t kernel_owner(const Namer *namer) {
    return ~kernel_symbols_version(namer->config.kernel);
}

static Frame *kernel_frame(Namer *namer, uint64_t address) {
    uint64_t version = kernel_owner(namer);
    Frame *frame = frame_cache_get(&namer->cache, version, address).frame;
    if (!frame && (frame = kernel_symbols_frame(namer->config.kernel, address)))
        frame_cache_put(&namer->cache, version, address, (StackEntry){frame});
    return frame ? frame : unnamed(namer, UNNAMED_KERNEL, &namer->unknown_kernel);
}

static Unnamed why_unindexed(const MappedFile *file) {
    if (file->state == FILE_FAILED)
        return file->found_no_room ? UNNAMED_FILE_SLOW : UNNAMED_FILE_GONE;
    return mapped_file_is_settled(file) && !binary_may_recover(file->binary) ? UNNAMED_FILE_BROKEN
                                                                             : UNNAMED_FILE_SLOW;
}

static StackEntry indexed_frame(Namer *namer, Binary *binary, uint64_t address) {
    StackEntry found = frame_cache_get(&namer->cache, binary->version, address);
    if (!found.frame) {
        found = binary_frame(namer->config.binaries, binary, address);
        frame_cache_put(&namer->cache, binary->version, address, found);
    }
    Cursor facts;
    if (found.frame && found.frame->role == ROLE_LOOP && !namer->stack.loop_runtime)
        namer->stack.loop_runtime = runtime_of_index(binary->index, &facts);
    namer->unnamed[UNNAMED_NO_SYMBOL] += found.frame && !found.frame->name;
    return found;
}

/* For a frame that no binary holds. It lasts for this sample. */
static Frame *keep_frame(Namer *namer, Frame frame) {
    Frame *kept = &namer->own_frames[namer->own_frame_count++ % MAX_OWN_FRAMES];
    *kept = frame;
    return kept;
}

/* Any user can be the first to run a file, and under any name. */
static Frame *in_module(Namer *namer, const Frame *frame, const char *module) {
    Frame renamed = *frame;
    renamed.module = module;
    renamed.memo = (Memo){0};
    renamed.origin = ORIGIN_UNKNOWN;
    return keep_frame(namer, renamed);
}

static Frame *unindexed_frame(Namer *namer, const Mapping *mapping, uint64_t address) {
    if (!mapping)
        return unnamed(namer, UNNAMED_UNMAPPED, &namer->unknown);
    if (mapping_holds_generated_code(mapping))
        return unnamed(namer, UNNAMED_GENERATED, &namer->unknown_generated);

    Frame frame = {.module = mapping->file->module,
                   .address = address - mapping->start + mapping->file_offset,
                   .kind = FRAME_NATIVE};
    return unnamed(namer, why_unindexed(mapping->file), keep_frame(namer, frame));
}

static StackEntry native_frame(Namer *namer, const Place *place, uint64_t address) {
    if (!place->binary)
        return (StackEntry){unindexed_frame(namer, place->mapping, address)};
    const MappedFile *file = place->mapping->file;
    StackEntry found = indexed_frame(namer, place->binary, address - place->bias);
    if (found.frame && file->has_other_name)
        found.frame = in_module(namer, found.frame, file->module);
    return found;
}

static int push(Namer *namer, StackEntry entry) {
    return entry.frame ? ARRAY_PUSH(&namer->stack.frames, entry) : -ENOMEM;
}

/* Pushes the run that starts at *next of the sample's generated frames, and steps over it. */
static int push_generated(Namer *namer, const FrameList *generated, size_t *next) {
    size_t first = *next;
    int r = 0;
    for (; r >= 0 && *next < generated->count && generated->items[*next].frame; ++*next)
        r = push(namer, generated->items[*next]);
    if ((*next)++ == first)
        r = push(namer, (StackEntry){unnamed(namer, UNNAMED_GENERATED, &namer->unknown_generated)});
    return r;
}

static Place place_of(Namer *namer, const RawSample *sample, uint64_t address) {
    Place place = {address_space_find(sample->space, address)};
    if (!place.mapping || !mapping_index(place.mapping, &place.bias))
        return place;
    place.binary = place.mapping->file->binary;
    LinesState lines = place.binary->lines.state;
    if (lines == LINES_UNASKED)
        lines_request(sample, place.mapping);
    if (lines != LINES_READY && lines != LINES_ABSENT && index_lines_size(place.binary->index) > 0)
        *(lines == LINES_FAILED ? &namer->lines_are_unreadable : &namer->lines_came_late) = true;
    return place;
}

/* Fills `places`, and prefetches, so that the frames wait for memory together and not in turn. */
static void locate_frames(Namer *namer, const RawSample *sample) {
    uint64_t kernel = kernel_owner(namer);
    for (size_t i = 0; i < sample->record.kernel_words; i++)
        __builtin_prefetch(frame_cache_entry(&namer->cache, kernel, sample->words[i] - (i > 0)));

    Place place = {0};
    for (size_t i = sample->record.kernel_words; i < sample->record.word_count; i++) {
        uint64_t word = sample->words[i];
        if (word_type(word) != WORD_NATIVE)
            continue;
        if (!place.mapping || word < place.mapping->start || word >= place.mapping->end)
            place = place_of(namer, sample, word);
        namer->places[i] = place;
        if (place.binary)
            __builtin_prefetch(
                frame_cache_entry(&namer->cache, place.binary->version, word - place.bias));
    }
    ARRAY_FOREACH(entry, &sample->generated)
        __builtin_prefetch(entry->frame ? &entry->frame->memo : NULL);
}

/* The kernel cuts its own stack at the limit without a word. */
static enum walk_status stack_status(const struct sample_record *record) {
    return record->status == WALK_WHOLE && record->kernel_words == KERNEL_MAX_FRAMES
               ? WALK_TOO_DEEP
               : record->status;
}

/* Innermost first, and without the functions that were inlined into native code. */
static int name_stack(Namer *namer, const RawSample *sample) {
    const struct sample_record *record = &sample->record;
    size_t next_generated = 0;
    locate_frames(namer, sample);
    int r = 0;
    size_t word_count = record->word_count - sample->hidden_words;
    for (size_t i = 0; r >= 0 && i < word_count && namer->stack.frames.count < STORE_MAX_DEPTH;
         i++) {
        uint64_t word = sample->words[i];
        if (i < record->kernel_words)
            r = push(namer,
                     (StackEntry){kernel_frame(namer, word - (i > 0))}); /* within the call */
        else if (word_type(word) == WORD_NATIVE)
            r = push(namer, native_frame(namer, &namer->places[i], word));
        else if (word_is_generated(word))
            r = push_generated(namer, &sample->generated, &next_generated);
    }
    namer->stack.status = stack_status(record);
    if (r >= 0 && (r = interpreters_splice(namer->config.interpreters, sample, &namer->stack)) > 0)
        namer->unnamed[UNNAMED_INTERPRETED] = r;
    return r;
}

static void add_caller(Namer *namer, Frame *frame, uint32_t line) {
    namer->frames[--namer->outermost] = frame;
    namer->lines[namer->outermost] = line;
}

/* Returns false if only the room for a marker is left. */
static bool add_entry(Namer *namer, const StackEntry *entry) {
    const char *module = entry->frame->module;
    uint32_t line = entry->line;
    for (InlinedFrame *call = entry->inlined; call && namer->outermost > 1; call = call->caller) {
        add_caller(namer,
                   call->frame.module == module ? &call->frame
                                                : in_module(namer, &call->frame, module),
                   line);
        line = call->call_line;
    }
    if (namer->outermost == 1)
        return false;
    add_caller(namer, entry->frame, line);
    return true;
}

/* Inlining can make far more frames than the walk had, and than a store takes. */
static void lay_out_stack(Namer *namer) {
    ARRAY_FOREACH(entry, &namer->stack.frames)
        if (!add_entry(namer, entry)) {
            namer->stack.status = WALK_TOO_DEEP;
            break;
        }
    if (namer->stack.status != WALK_WHOLE)
        add_caller(namer, &namer->incomplete, 0);
    if (namer->outermost == STORE_MAX_DEPTH)
        add_caller(namer, unnamed(namer, UNNAMED_KERNEL, &namer->unknown_kernel), 0);
    lines_choose(namer->config.lines, namer->frames + namer->outermost,
                 namer->lines + namer->outermost, STORE_MAX_DEPTH - namer->outermost);
}

static int store(Namer *namer, const RawSample *raw) {
    const struct sample_record *record = &raw->record;
    char thread[COMM_SIZE] = "";
    memcpy(thread, record->task.thread_name, COMM_SIZE - 1);
    process_describe(raw->process, &record->task);
    namer->outermost = STORE_MAX_DEPTH;
    if (record->event != EVENT_RUN)
        lay_out_stack(namer);

    Sample sample = {
        .event = &namer->timer,
        .time = raw->time,
        .value = namer->config.period,
        .process = &raw->process->info,
        .cgroup = cgroup_table_get(namer->config.cgroups, record->task.cgroup_id),
        .tid = record->task.tid,
        .cpu = record->cpu,
        .thread = raw->thread_name ? raw->thread_name : thread,
        .stack = namer->frames + namer->outermost,
        .lines = namer->lines + namer->outermost,
        .depth = STORE_MAX_DEPTH - namer->outermost,
    };
    if (streq(sample.cgroup->path, FRAME_NAME_UNKNOWN))
        (void)store_writer_tally(namer->config.writer, "missed.cgroup_paths", 1);
    if (raw->detail)
        return event_sample_store(&namer->config.events, raw, &sample);
    return store_writer_add(namer->config.writer, &sample);
}

static const char *loss_tally(int code) {
    switch (code) {
    case -ENOMEM:
        return "lost.out_of_memory";
    case -ERANGE:
        return "lost.clock_out_of_range";
    case -E2BIG: /* stacks and labels are within the store's limits by now */
        return "lost.too_many_waits";
    default:
        return "lost.store_error";
    }
}

void namer_store(Namer *namer, const RawSample *sample) {
    StoreWriter *writer = namer->config.writer;
    namer->stack.frames.count = namer->own_frame_count = namer->stack.loop_runtime = 0;
    namer->lines_came_late = namer->lines_are_unreadable = false;
    memset(namer->unnamed, 0, sizeof(namer->unnamed));
    int r = name_stack(namer, sample);
    if (r >= 0)
        r = store(namer, sample);
    if (r < 0) {
        (void)store_writer_tally(writer, loss_tally(r), 1);
        return;
    }

    (void)store_writer_tally(writer, "samples.stored", 1);
    enum walk_status status = namer->stack.status;
    if (status != WALK_WHOLE)
        (void)store_writer_tally(writer, incomplete_tallies[status], 1);
    for (int reason = 0; reason < UNNAMED_COUNT; reason++)
        if (namer->unnamed[reason])
            (void)store_writer_tally(writer, unnamed_tallies[reason], namer->unnamed[reason]);
    if (namer->lines_came_late)
        (void)store_writer_tally(writer, "missed.lines_came_late", 1);
    if (namer->lines_are_unreadable)
        (void)store_writer_tally(writer, "missed.lines_unreadable", 1);

    /* A process's first walk in each of its files is the daemon's. */
    if (sample->first_new_word != SIZE_MAX)
        runtime_tallies_notice(&namer->runtimes, sample->process);
    bool lacks_frames =
        namer->stack.loop_runtime && sample->record.capture.status == CAPTURE_BROKEN;
    if (sample->record.event != EVENT_RUN)
        runtime_tallies_count(writer, sample->process,
                              !lacks_frames && !namer->unnamed[UNNAMED_GENERATED] &&
                                  !namer->unnamed[UNNAMED_INTERPRETED]);
}
