#include "daemon/pipeline/interpreters.h"

#include <sys/random.h>

#include "runtimes/captured_names.h"

/* A thread can be caught halfway through linking a frame, but not this often in a row. */
#define BROKEN_CAPTURES_TO_NOTE 16

struct Interpreters {
    CodePublisher *publisher;
    ProcessNotes *notes;
    CapturedNames names;
    uint64_t secret;

    /* Of the sample at hand. */
    CapturedFrames captured;
    FrameList spliced;
    OwnedFrames made; /* by a guest */
};

int interpreters_new(CodePublisher *publisher, ProcessNotes *notes, Interpreters **ret) {
    CLEANUP(freep) Interpreters *interpreters = malloc(sizeof(*interpreters));
    if (!interpreters)
        return -ENOMEM;
    *interpreters = (Interpreters){publisher, notes, captured_names_of_none()};
    if (getrandom(&interpreters->secret, sizeof(interpreters->secret), GRND_INSECURE) < 0)
        return negative_errno();
    code_publisher_set_naming(publisher, interpreters->secret, 0);
    *ret = TAKE_PTR(interpreters);
    return 0;
}

static void free_made_frames(Interpreters *interpreters) {
    ARRAY_FOREACH(frame, &interpreters->made)
        free(*frame);
    interpreters->made.count = 0;
}

void interpreters_free(Interpreters *interpreters) {
    if (!interpreters)
        return;
    captured_names_clear(&interpreters->names);
    array_clear(&interpreters->captured);
    array_clear(&interpreters->spliced);
    free_made_frames(interpreters);
    array_clear(&interpreters->made);
    free(interpreters);
}

void interpreters_lay_out(Interpreters *interpreters, Process *process, DaemonWalk *walk) {
    unsigned id;
    RuntimeFile file;
    const Mapping *mapping = address_space_find_interpreter(process->space, &id);
    if (!mapping || !mapping_runtime_file(mapping, id, &file))
        return;
    Error error;
    process->interpreter_is_refused =
        runtime_ops[id]->lay_out(&file, &walk->capture_layout, &error) < 0;
    if (process->interpreter_is_refused)
        process_notes_add(interpreters->notes, process, id, error.message);
    else
        walk->interpreter = id;
}

static void publish_era(const Interpreters *interpreters) {
    code_publisher_set_naming(interpreters->publisher, interpreters->secret,
                              interpreters->names.era);
}

void interpreters_learn_name(Interpreters *interpreters, const struct name_record *record) {
    uint64_t era = interpreters->names.era;
    captured_names_learn(&interpreters->names, record);
    if (interpreters->names.era != era)
        publish_era(interpreters);
}

size_t interpreters_memory(const Interpreters *interpreters) {
    /* The older names must outlast the samples that wait with them. */
    const nsec_t least_age = 30 * NSEC_PER_SEC;
    const CapturedNames *names = &interpreters->names;
    bool may_forget =
        names->era_began == 0 || clock_now(CLOCK_MONOTONIC) - names->era_began >= least_age;
    return may_forget ? names->memory + names->older_memory : 0;
}

void interpreters_forget_older_names(Interpreters *interpreters) {
    captured_names_start_era(&interpreters->names);
    publish_era(interpreters);
}

uint64_t interpreters_seed(const Interpreters *interpreters, uint32_t uid) {
    return capture_mix(interpreters->secret, uid);
}

/* For a sample that was taken before BPF had the layout: each run is one unknown frame. */
static int stand_in_for_runs(Interpreters *interpreters, const NamedStack *stack) {
    CapturedFrame unknown = {&interpreters->names.unknown[stack->loop_runtime], true};
    for (size_t i = 0; i < stack->frames.count; i++)
        if (splice_role(&stack->frames, i) == ROLE_LOOP &&
            ARRAY_PUSH(&interpreters->captured, unknown) < 0)
            return -ENOMEM;
    return (int)interpreters->captured.count;
}

static void watch_for_corruption(Interpreters *interpreters, Process *process, unsigned id,
                                 bool is_broken) {
    process->broken_captures = is_broken ? process->broken_captures + 1 : 0;
    if (process->broken_captures == BROKEN_CAPTURES_TO_NOTE)
        process_notes_add(
            interpreters->notes, process, id,
            "its frames cannot be followed; its heap is corrupt, or its build unknown");
}

int interpreters_splice(Interpreters *interpreters, const RawSample *sample, NamedStack *stack) {
    const struct sample_record *record = &sample->record;
    /* Of two interpreters in a process, as in Apache, only one is captured. */
    bool was_captured = record->capture.runtime != RUNTIME_NONE &&
                        (!stack->loop_runtime || stack->loop_runtime == record->capture.runtime);
    unsigned id = was_captured ? record->capture.runtime : stack->loop_runtime;
    if (id == RUNTIME_NONE)
        return 0;
    interpreters->captured.count = 0;
    int unnamed = was_captured ? captured_names_resolve(&interpreters->names,
                                                        sample->words + record->kernel_words,
                                                        record->word_count - record->kernel_words,
                                                        &interpreters->captured)
                               : stand_in_for_runs(interpreters, stack);
    Splice splice = {&stack->frames,
                     stack->status,
                     &interpreters->captured,
                     was_captured ? record->capture.status : CAPTURE_WHOLE,
                     &interpreters->names.coroutine_markers[id],
                     runtime_ops[id]->links_before_loop};
    if (unnamed >= 0 && runtime_ops[id]->name_loops) {
        free_made_frames(interpreters);
        return runtime_ops[id]->name_loops(&splice, &interpreters->made);
    }
    int status = unnamed < 0 ? unnamed : splice_stack(&splice, &interpreters->spliced);
    if (status < 0)
        return status;

    FrameList native = stack->frames;
    stack->frames = interpreters->spliced;
    interpreters->spliced = native;
    stack->status = status;
    if (was_captured && stack->loop_runtime)
        watch_for_corruption(interpreters, sample->process, id,
                             record->capture.status == CAPTURE_BROKEN);
    return unnamed;
}
