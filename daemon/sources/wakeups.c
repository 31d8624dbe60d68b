#include "daemon/sources/wakeups.h"

#include "daemon/sources/lock_frames.h"

/* No sample stays longer in the pipeline. */
#define PATIENCE (70 * NSEC_PER_SEC)
#define MAX_HALVES 32768
#define MAX_STASH_SIZE 100000

#define KERNEL_APP "[kernel]"
#define OUTSIDE_SCOPE "[outside the scope]"

/* Where the kernel takes an interrupt, on x86-64 and arm64. What lies further out was only
 * interrupted. */
static const char *const interrupt_entries[] = {"asm_sysvec_",
                                                "asm_common_interrupt",
                                                "asm_fred_entrypoint",
                                                "xen_do_hypervisor_callback",
                                                "el0t_64_irq",
                                                "el0t_32_irq",
                                                "el1h_64_irq",
                                                "el0_irq",
                                                "el1_irq",
                                                NULL};
static const char *const timer_functions[] = {"call_timer_fn", "__hrtimer_run_queues", NULL};

typedef struct Waker {
    const char *app, *thread;
    Frame *const *stack;
    const uint32_t *lines;
    size_t depth;
} Waker;

typedef struct Half {
    Stashed sample;
    nsec_t kept_at;
    bool is_waiter;
    nsec_t duration;          /* a waiter's */
    const char *app, *thread; /* where a waker is no thread in the scope: constants */
} Half;

static const Waker unknown_waker = {FRAME_NAME_UNKNOWN, FRAME_NAME_UNKNOWN};

/* The stash wants every sample to have these. */
static ProcessInfo no_process;
static CgroupInfo no_cgroup;

Wakeups wakeups_of_none(const SourceConfig *config) {
    return (Wakeups){config, TABLE_OF(struct wait_key, Half), stash_of_none()};
}

void wakeups_clear(Wakeups *wakeups) {
    table_clear(&wakeups->halves);
    stash_clear(&wakeups->stash);
}

static int store_joined(const Wakeups *wakeups, Sample waiter, Waker waker) {
    char name[FRAME_NAME_MAX];
    (void)snprintf(name, sizeof(name), FRAME_NAME_WOKEN_BY "%.900s]", waker.thread);
    Frame marker = {.name = name, .kind = FRAME_MARKER}, *stack[STORE_MAX_DEPTH];
    uint32_t lines[STORE_MAX_DEPTH];
    size_t depth = 0;
    for (size_t i = 0; i < MIN(waiter.depth, STORE_MAX_DEPTH / 2); i++) {
        stack[depth] = waiter.stack[i];
        lines[depth++] = waiter.lines[i];
    }
    stack[depth] = &marker;
    lines[depth++] = 0;
    for (size_t i = 0; i < waker.depth && depth < STORE_MAX_DEPTH; i++) {
        stack[depth] = waker.stack[i];
        lines[depth++] = waker.lines ? waker.lines[i] : 0;
    }
    waiter.stack = stack;
    waiter.lines = lines;
    waiter.depth = depth;
    waiter.has_fine_time = true;
    const Label labels[] = {{"waker_app", waker.app}, {"waker_thread", waker.thread}};
    return event_sink_add(&wakeups->config->sink, EVENT_WAKEUP, waiter, labels, ELEMENTSOF(labels));
}

static Waker waker_of(const Sample *sample, const char *app, const char *thread) {
    return (Waker){app ?: sample->process->app ?: sample->process->name, thread ?: sample->thread,
                   sample->stack, sample->lines, sample->depth};
}

static Sample waiter_of(Wakeups *wakeups, const Half *half) {
    Sample waiter = stash_get(&wakeups->stash, &half->sample);
    waiter.duration = half->duration;
    return waiter;
}

static int store_without_waker(Wakeups *wakeups, Sample waiter) {
    (void)store_writer_tally(wakeups->config->sink.writer, "missed.wakers", 1);
    return store_joined(wakeups, waiter, unknown_waker);
}

static void give_up_before(Wakeups *wakeups, nsec_t time) {
    for (size_t i = wakeups->halves.count; i-- > 0;) {
        const Half *half = table_value(&wakeups->halves, i);
        if (half->kept_at >= time)
            continue;
        if (half->is_waiter)
            (void)store_without_waker(wakeups, waiter_of(wakeups, half));
        table_remove_at(&wakeups->halves, i);
    }
    if (wakeups->halves.count == 0)
        stash_clear(&wakeups->stash);
}

void wakeups_expire(Wakeups *wakeups) {
    give_up_before(wakeups, clock_now(CLOCK_MONOTONIC) - PATIENCE);
}

void wakeups_finish(Wakeups *wakeups) {
    give_up_before(wakeups, INT64_MAX);
}

static int keep_half(Wakeups *wakeups, struct wait_key key, const Sample *sample, Half half) {
    if (wakeups->halves.count >= MAX_HALVES || stash_size(&wakeups->stash) >= MAX_STASH_SIZE)
        wakeups_finish(wakeups);
    half.kept_at = clock_now(CLOCK_MONOTONIC);
    Half *kept = stash_put(&wakeups->stash, sample, &half.sample) < 0
                     ? NULL
                     : table_ensure(&wakeups->halves, &key);
    if (kept)
        *kept = half;
    return kept ? 0 : -ENOMEM;
}

int wakeups_add_waiter(Wakeups *wakeups, const struct wait_detail *wait, Sample waiter) {
    const struct wakeup_detail *wakeup = &wait->wakeup;
    uint64_t length = wakeup->time - wait->since;
    waiter.value = wakeup->weight;
    /* Such a wait goes on after a timer, and all of it counts for whoever lets go of the lock. */
    bool outlasts_timers = wait->is_futex && stack_waits_for_lock(waiter.stack, waiter.depth) &&
                           !stack_may_give_up_lock(waiter.stack, waiter.depth);
    waiter.duration = (nsec_t)length;
    if (wakeup->by_timer)
        return outlasts_timers ? 0 : store_joined(wakeups, waiter, (Waker){KERNEL_APP, "timer"});
    if (outlasts_timers) {
        waiter.time -= (nsec_t)wakeup->timed_out;
        waiter.duration += (nsec_t)wakeup->timed_out;
    } else {
        waiter.value = (unsigned __int128)waiter.value * length / (length + wakeup->timed_out);
    }

    struct wait_key key = {waiter.tid, wait->since};
    const Half *half = table_get(&wakeups->halves, &key);
    if (!half)
        return keep_half(wakeups, key, &waiter,
                         (Half){.is_waiter = true, .duration = waiter.duration});
    Sample waker = stash_get(&wakeups->stash, &half->sample);
    int r = store_joined(wakeups, waiter, waker_of(&waker, half->app, half->thread));
    table_remove(&wakeups->halves, &key);
    return r;
}

static int add_waker(Wakeups *wakeups, struct wait_key key, const Sample *waker, const char *app,
                     const char *thread) {
    const Half *half = table_get(&wakeups->halves, &key);
    if (!half)
        return keep_half(wakeups, key, waker, (Half){.app = app, .thread = thread});
    int r = store_joined(wakeups, waiter_of(wakeups, half), waker_of(waker, app, thread));
    table_remove(&wakeups->halves, &key);
    return r;
}

static bool is_kernel_function(const Frame *frame, const char *const *names) {
    return frame->kind == FRAME_KERNEL && frame->name && startswith_any(frame->name, names);
}

/* If an interrupt was the waker, leaves only its frames and returns what to call it. */
static const char *cut_to_interrupt(Sample *waker) {
    const char *name = "interrupt";
    for (size_t i = waker->depth; i-- > 0;) {
        if (is_kernel_function(waker->stack[i], timer_functions))
            name = "timer";
        if (is_kernel_function(waker->stack[i], interrupt_entries)) {
            *waker = (Sample){.process = &no_process,
                              .cgroup = &no_cgroup,
                              .stack = waker->stack + i,
                              .depth = waker->depth - i};
            return name;
        }
    }
    return NULL;
}

static int add_nobody(Wakeups *wakeups, struct wait_key woken, const char *name) {
    return add_waker(wakeups, woken, &(Sample){.process = &no_process, .cgroup = &no_cgroup}, name,
                     name);
}

int wakeups_add_waker(Wakeups *wakeups, struct wait_key woken, Sample waker) {
    /* Without their names, the frames do not tell a waker from one that was only interrupted. */
    if (kernel_symbols_hidden(wakeups->config->kernel))
        return add_nobody(wakeups, woken, FRAME_NAME_UNKNOWN);
    const char *interrupt = cut_to_interrupt(&waker);
    return add_waker(wakeups, woken, &waker, interrupt ? KERNEL_APP : NULL, interrupt);
}

void wakeups_add_unnamed_waker(Wakeups *wakeups, const struct unnamed_waker_record *record) {
    KernelSymbols *kernel = wakeups->config->kernel;
    Frame unknown = {.name = FRAME_NAME_UNKNOWN, .kind = FRAME_KERNEL}, *stack[KERNEL_MAX_FRAMES];
    Sample waker = {.stack = stack, .depth = MIN(record->word_count, KERNEL_MAX_FRAMES)};
    for (size_t i = 0; i < waker.depth; i++)
        stack[waker.depth - 1 - i] =
            kernel_symbols_frame(kernel, record->words[i] - (i > 0)) ?: &unknown;
    event_sample_drop_tracing_frames(&waker);
    const char *interrupt = cut_to_interrupt(&waker);
    if (interrupt)
        (void)add_waker(wakeups, record->woken, &waker, KERNEL_APP, interrupt);
    else
        (void)add_nobody(wakeups, record->woken,
                         kernel_symbols_hidden(kernel) ? FRAME_NAME_UNKNOWN : OUTSIDE_SCOPE);
}
