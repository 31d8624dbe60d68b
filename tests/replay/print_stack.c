/* Walks and names a saved sample with the product's own unwinder, runtimes and splice. */
#include "runtimes/captured_names.h"
#include "runtimes/remote_capture.h"
#include "tests/replay/saved_sample.h"

typedef struct Walker {
    struct walk walk;
    SavedSample *sample;
    Remote memory;
} Walker;

static const Place *find_place(SavedSample *sample, uint64_t address) {
    ARRAY_FOREACH(place, &sample->places)
        if (place->address == address)
            return place;
    Place found = {address};
    if (!sample->look_up || !sample->look_up(address, &found) ||
        ARRAY_PUSH(&sample->places, found) < 0)
        return NULL;
    return &sample->places.items[sample->places.count - 1];
}

static struct walk *walk_get(Walker *walker) {
    return &walker->walk;
}

static bool walk_read_memory(Walker *walker, __u64 address, void *out, __u32 size) {
    walker->memory.failed = false;
    return remote_read(&walker->memory, address, out, size);
}

static int walk_read_stack(Walker *walker, __u64 address, __u64 *ret) {
    return walk_read_memory(walker, address, ret, sizeof(*ret)) ? WALK_GO_ON
                                                                : WALK_UNREADABLE_STACK;
}

static int walk_find_code(Walker *walker, __u64 address) {
    const Place *place = find_place(walker->sample, address);
    if (place)
        walker->walk.code = place->code;
    return place ? WALK_GO_ON : WALK_UNMAPPED_CODE;
}

static int walk_note_transient(Walker *walker, __u64 id) {
    return 0;
}

static bool walk_recall(Walker *walker, __u64 place, struct walk_memo *ret) {
    return false;
}

static void walk_remember(Walker *walker, __u64 place, struct walk_memo memo) {
}

#include "bpf/unwind.h"

typedef struct Replay {
    Walker walker;
    const RuntimeOps *ops;
    Instance *instance;
    CapturedNames names;
    FrameList stack;
    OwnedFrames made;
    enum walk_status status;
    ThreadQuery thread;
} Replay;

static void replay_clear(Replay *replay) {
    if (replay->instance && !replay->walker.sample->lasting_instance)
        replay->ops->detach(replay->instance);
    captured_names_clear(&replay->names);
    array_clear(&replay->stack);
    ARRAY_FOREACH(frame, &replay->made)
        free(*frame);
    array_clear(&replay->made);
}

static uint32_t same_thread_id(uint32_t tid) {
    return tid;
}

static int attach(Replay *replay, const SavedSample *sample) {
    RuntimeTarget target = {.memory_fd = sample->memory_fd, .inner_thread_id = same_thread_id};
    Instance **instance = sample->lasting_instance ?: &replay->instance;
    int r = *instance ? 0 : replay->ops->attach(&target, &sample->file, instance, NULL);
    if (r < 0)
        return r;
    replay->instance = *instance;
    replay->ops->refresh(replay->instance, &(RuntimeBatch){.sample_count = 1});
    if (replay->ops->steps) {
        struct walk *walk = &replay->walker.walk;
        walk->stepper = sample->runtime;
        memcpy(walk->step_state, replay->instance->layout, replay->instance->layout_size);
        stepper_begin(&replay->walker, walk);
    }
    return 0;
}

static int walk_and_name(Replay *replay, SavedSample *sample) {
    static Frame unknown = {.name = FRAME_NAME_UNKNOWN};
    const struct walk *walk = &replay->walker.walk;
    replay->status = unwind_stack(&replay->walker);
    /* Frames point into the places, which move as they grow. */
    int r = ARRAY_RESERVE(&sample->places, walk->sample.word_count);
    for (size_t i = 0; r >= 0 && i < walk->sample.word_count; i++) {
        uint64_t word = walk->words[i];
        size_t before = replay->stack.count;
        Place *place = word_type(word) == WORD_NATIVE ? (Place *)find_place(sample, word) : NULL;
        RawFrame raw = raw_frame_at(walk->words + i, walk->sample.word_count - i);
        if (place)
            r = frame_list_add(&replay->stack, &place->frame, 0);
        else if (replay->instance && word_runtime(word) == sample->runtime)
            r = replay->ops->resolve(replay->instance, &raw, &replay->stack);
        if (r >= 0 && replay->stack.count == before && raw.type != WORD_DETAIL)
            r = frame_list_add(&replay->stack, &unknown, 0);
    }
    return r;
}

static int capture_and_splice(Replay *replay, const SavedSample *sample, unsigned id) {
    CLEANUP(remote_capture_clear)
    RemoteCapture capture = {sample->pid, sample->tid, sample->thread_pointer};
    CLEANUP(array_clear) CapturedFrames frames = {0};
    int r = remote_capture_run(&capture, id, replay->instance);
    ARRAY_FOREACH(name, &capture.names)
        captured_names_learn(&replay->names, name);
    ARRAY_FOREACH(word, &capture.words)
        if (captured_kind(*word) == CAPTURED_THREAD)
            replay->thread.object = word_value(*word);
    if (r >= 0)
        r = captured_names_resolve(&replay->names, capture.words.items, capture.words.count,
                                   &frames);
    if (r >= 0 && runtime_ops[id]->name_loops)
        return runtime_ops[id]->name_loops(
            &(Splice){&replay->stack, replay->status, &frames, capture.status}, &replay->made);

    CLEANUP(array_clear) FrameList native = replay->stack;
    replay->stack = (FrameList){0};
    Splice splice = {&native,
                     replay->status,
                     &frames,
                     capture.status,
                     &replay->names.coroutine_markers[sample->runtime],
                     replay->ops->links_before_loop};
    if (r >= 0 && (r = splice_stack(&splice, &replay->stack)) >= 0)
        replay->status = r;
    return r;
}

int saved_sample_print(SavedSample *sample, FILE *out) {
    CLEANUP(replay_clear)
    Replay replay = {
        .walker = {.walk.position = sample->position,
                   .sample = sample,
                   .memory = {sample->memory_fd, .allowance = UINT64_MAX}},
        .ops = runtime_ops[sample->runtime],
        .names = captured_names_of_none(),
        .thread = {sample->tid, "", "", NSEC_PER_HOUR},
    };
    int r = replay.ops ? attach(&replay, sample) : 0;
    if (r >= 0)
        r = walk_and_name(&replay, sample);
    if (r >= 0 && replay.ops && replay.ops->lay_out)
        r = capture_and_splice(&replay, sample, sample->runtime);
    if (r >= 0 && replay.ops && replay.instance->guest)
        r = capture_and_splice(&replay, sample, replay.instance->guest);
    if (r < 0)
        return r;

    const char *thread = replay.ops && replay.ops->thread_name
                             ? replay.ops->thread_name(replay.instance, &replay.thread)
                             : NULL;
    fprintf(out, "%s\n", thread ?: "");
    if (replay.status != WALK_WHOLE)
        fputs(FRAME_NAME_INCOMPLETE "\n", out);
    for (size_t i = replay.stack.count; i-- > 0;)
        fprintf(out, "%s\n", replay.stack.items[i].frame->name);
    return 0;
}

int saved_sample_text(SavedSample *sample, char **ret) {
    size_t size = 0;
    FILE *out = open_memstream(ret, &size);
    if (!out)
        return -ENOMEM;
    int r = saved_sample_print(sample, out);
    return fclose(out) == 0 ? r : -ENOMEM;
}
