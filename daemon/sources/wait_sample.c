#include "daemon/sources/wait_sample.h"

#include "daemon/sources/lock_frames.h"
#include "runtimes/idle.h"

/* A frame that takes a lock is among the innermost of a wait, so more add nothing. */
#define MIN_FRAMES_TO_TELL_LOCK 8

static const char *const state_names[] = {
    [WAIT_SLEEPING] = "sleeping",
    [WAIT_UNINTERRUPTIBLE] = "uninterruptible",
    [WAIT_RUNNABLE] = "runnable",
};

bool wait_sample_is_idle(const struct wait_detail *wait, const Sample *sample) {
    unsigned signs = 0;
    for (size_t i = 0; i < sample->depth && wait->state == WAIT_SLEEPING; i++)
        signs |= frame_wait_signs(sample->stack[i]);
    return wait->state == WAIT_SLEEPING && sample->depth > 0 && wait_is_idle(signs);
}

/* Totals keep labels but not stacks, so this lets a long window set idle threads apart quickly. */
static size_t label_wait(const struct wait_detail *wait, const Sample *sample, Label labels[2]) {
    labels[0] = (Label){"state", state_names[wait->state]};
    labels[1] = (Label){"idle", "yes"};
    return 1 + wait_sample_is_idle(wait, sample);
}

/* The time before the wake-up and the time after it are a sample each. */
static int add_off_cpu(const EventSink *sink, const struct wait_detail *wait, Sample blocked) {
    Sample runnable = blocked;
    runnable.duration = (nsec_t)wait->runnable;
    runnable.value = (unsigned __int128)blocked.value * wait->runnable / wait->duration;
    blocked.duration -= runnable.duration;
    blocked.value -= runnable.value;
    runnable.time += blocked.duration;

    int r = 0;
    Label labels[2];
    if (blocked.value)
        r = event_sink_add(sink, EVENT_OFF_CPU, blocked, labels,
                           label_wait(wait, &blocked, labels));
    if (r >= 0 && runnable.value)
        r = event_sink_add(sink, EVENT_OFF_CPU, runnable,
                           &(Label){"state", state_names[WAIT_RUNNABLE]}, 1);
    return r;
}

/* The kernel leaves these out of a stuck thread's stack, and as every leaf they say nothing. */
static void drop_scheduler_frames(Sample *sample) {
    for (; sample->depth > 1; sample->depth--) {
        const Frame *leaf = sample->stack[sample->depth - 1];
        if (leaf->kind != FRAME_KERNEL || !leaf->name ||
            !(streq(leaf->name, "schedule") || streq(leaf->name, "__schedule") ||
              startswith(leaf->name, "finish_task_switch") || streq(leaf->name, "__switch_to")))
            break;
    }
}

static bool may_hide_lock(const RawSample *raw) {
    size_t walked = 0;
    for (size_t i = raw->record.kernel_words; i < raw->record.word_count; i++)
        walked += !captured_kind(raw->words[i]);
    return raw->record.status != WALK_WHOLE && walked < MIN_FRAMES_TO_TELL_LOCK;
}

void wait_sample_begin(const RawSample *raw, Sample *sample) {
    const struct wait_detail *wait = &raw->detail->wait;
    drop_scheduler_frames(sample);
    sample->time -= (nsec_t)(raw->record.header.time - wait->since);
    sample->has_fine_time = !wait->survey_period;
    sample->duration = (nsec_t)wait->duration;
}

int wait_sample_store(const EventSink *sink, const RawSample *raw, Sample sample) {
    wait_sample_begin(raw, &sample);
    const struct wait_detail *wait = &raw->detail->wait;
    EventSet events = sink->events & EVENT_BIT(EVENT_OFF_CPU);
    if (wait->is_futex && stack_waits_for_lock(sample.stack, sample.depth))
        events |= sink->events & EVENT_BIT(EVENT_LOCK);
    else if (wait->is_futex && sink->events & EVENT_BIT(EVENT_LOCK) && may_hide_lock(raw))
        (void)store_writer_tally(sink->writer, "missed.lock_stacks", 1);

    if (wait->is_open) {
        Label labels[2];
        sample.labels = labels;
        sample.label_count = label_wait(wait, &sample, labels);
        struct wait_key key = {sample.tid, wait->since};
        return open_waits_store(sink->open_waits, key, events, &sample);
    }
    sample.event = &(EventType){.period = (nsec_t)wait->survey_period};
    int r = 0;
    if (events & EVENT_BIT(EVENT_OFF_CPU))
        r = add_off_cpu(sink, wait, sample);
    if (r >= 0 && events & EVENT_BIT(EVENT_LOCK))
        r = event_sink_add(sink, EVENT_LOCK, sample, NULL, 0);
    return r;
}
