#include "report/thread_states.h"

#include "query/own_code.h"
#include "query/stream.h"
#include "report/numbers.h"

const char *const thread_state_names[THREAD_STATE_COUNT] = {"running", "runnable", "sleeping",
                                                            "uninterruptible", "sample"};

typedef struct ThreadKey {
    const char *host;
    uint32_t pid, tid;
} ThreadKey;

typedef struct Builder {
    ThreadStates states;
    Table places; /* of ThreadKey, in the order of the threads */
    size_t spans_left;
    uint64_t merged;
    Buffer name;
    bool failed;
} Builder;

void thread_states_clear(ThreadStates *states) {
    ARRAY_FOREACH(thread, &states->threads) {
        array_clear(&thread->spans);
        array_clear(&thread->wakeups);
    }
    array_clear(&states->threads);
    table_clear(&states->names);
    table_clear(&states->nodes);
    coverage_clear(&states->coverage);
}

static void builder_clear(Builder *builder) {
    thread_states_clear(&builder->states);
    table_clear(&builder->places);
    buffer_clear(&builder->name);
}

static const char *keep(Builder *builder, const char *text) {
    ssize_t index = table_intern(&builder->states.names, text ?: "");
    builder->failed |= index < 0;
    return index < 0 ? "" : table_key(&builder->states.names, index);
}

static uint32_t add_stack(Builder *builder, Frame *const *stack, size_t depth) {
    uint32_t node = 0;
    for (size_t i = 0; i < depth && !builder->failed; i++) {
        builder->name.bytes.count = 0;
        frame_append_name(stack[i], &builder->name);
        const char *text = buffer_text(&builder->name);
        ssize_t name = text ? table_intern(&builder->states.names, text) : -ENOMEM;
        ssize_t index =
            name < 0 ? name : table_intern(&builder->states.nodes, &(NameNode){node, name});
        builder->failed |= index < 0;
        node = index + 1;
    }
    return node;
}

static ThreadTrack *track_of(Builder *builder, const Sample *sample) {
    ThreadKey key = {keep(builder, sample->host), sample->process->pid, sample->tid};
    ssize_t index = table_intern(&builder->places, &key);
    if (index < 0 || ARRAY_EXTEND(&builder->states.threads, index + 1) < 0)
        return NULL;
    ThreadTrack *thread = &builder->states.threads.items[index];
    thread->host = key.host;
    thread->pid = key.pid;
    thread->tid = key.tid;
    thread->app = keep(builder, sample->process->app ?: sample->process->name);
    /* Some samples have only the kernel's name, which is the start of the whole one. */
    if (!thread->name || !startswith(thread->name, sample->thread ?: ""))
        thread->name = keep(builder, sample->thread);
    return thread;
}

static ThreadState state_of(const Sample *sample) {
    const char *event = sample->event->name, *label = sample_label(sample, "state") ?: "";
    if (streq(event, "run") || streq(event, "cpu"))
        return streq(event, "run") ? THREAD_RUNNING : THREAD_SAMPLED;
    return streq(label, "runnable")          ? THREAD_RUNNABLE
           : streq(label, "uninterruptible") ? THREAD_UNINTERRUPTIBLE
                                             : THREAD_SLEEPING;
}

static int add_sample(void *context, const Sample *sample) {
    Builder *builder = context;
    builder->merged += sample->merged;
    if (!sample->process || sample->merged)
        return 0;
    if (builder->spans_left-- == 0)
        return -E2BIG;
    ThreadTrack *thread = track_of(builder, sample);
    if (!thread)
        return -ENOMEM;
    size_t marker = stack_waker_marker(sample->stack, sample->depth);
    StateSpan span = {sample->time,
                      sample->duration,
                      sample->value,
                      sample->count,
                      state_of(sample),
                      .cpu = sample->cpu,
                      .stack = add_stack(builder, sample->stack, marker)};
    span.is_sum = span.state == THREAD_RUNNING
                      ? span.count > 1
                      : span.state != THREAD_SAMPLED && sample->event->period;
    bool is_wakeup = streq(sample->event->name, "wakeup");
    if (is_wakeup) {
        size_t first = MIN(marker + 1, sample->depth);
        span.waker_stack = add_stack(builder, sample->stack + first, sample->depth - first);
        span.waker_app = keep(builder, sample_label(sample, "waker_app"));
        span.waker_thread = keep(builder, sample_label(sample, "waker_thread"));
    }
    return builder->failed ? -ENOMEM
                           : ARRAY_PUSH(is_wakeup ? &thread->wakeups : &thread->spans, span);
}

static int compare_spans(const void *left, const void *right) {
    const StateSpan *a = left, *b = right;
    return COMPARE(a->since, b->since) ?: COMPARE(b->duration, a->duration);
}

static bool is_blocked(const StateSpan *span) {
    return !span->is_sum &&
           (span->state == THREAD_SLEEPING || span->state == THREAD_UNINTERRUPTIBLE);
}

/* A wakeup names the waker of the waits whose middle it spans, or else is a wait of its own. */
static int join_wakeups(ThreadTrack *thread) {
    ARRAY_SORT(&thread->spans, compare_spans);
    size_t count = thread->spans.count;
    ARRAY_FOREACH(wakeup, &thread->wakeups) {
        StateSpan *spans = thread->spans.items;
        nsec_t until = wakeup->since + wakeup->duration;
        bool is_joined = false;
        /* The start of a wait that was found while it lasted is rounded down. */
        for (size_t i = COUNT_LEADING(at, count, spans[at].since < wakeup->since - NSEC_PER_MSEC);
             i < count && spans[i].since < until; i++) {
            nsec_t middle = spans[i].since + spans[i].duration / 2;
            if (!is_blocked(&spans[i]) ||
                (spans[i].since != wakeup->since && (middle < wakeup->since || middle >= until)))
                continue;
            spans[i].waker_stack = wakeup->waker_stack;
            spans[i].waker_app = wakeup->waker_app;
            spans[i].waker_thread = wakeup->waker_thread;
            is_joined = true;
        }
        if (!is_joined && ARRAY_PUSH(&thread->spans, *wakeup) < 0)
            return -ENOMEM;
    }
    array_clear(&thread->wakeups);
    ARRAY_SORT(&thread->spans, compare_spans);
    return 0;
}

static int compare_threads(const void *left, const void *right) {
    const ThreadTrack *a = left, *b = right;
    return strcmp(a->host, b->host) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
}

/* Only those that there are, as a report warns of any that it asks for in vain. */
static int select_events(const Query *query, Selection *selection, Error *error) {
    static const char *const events[] = {"run", "cpu", "off-cpu", "wakeup"};
    CLEANUP(coverage_clear) Coverage coverage = {0};
    int r = query_coverage(query, &coverage, error);
    selection_reset(selection, "event");
    for (size_t i = 0; r == 0 && i < ELEMENTSOF(events); i++)
        if (coverage_find_event(&coverage, events[i]))
            r = selection_add(selection, "event", events[i], error);
    return r;
}

int thread_states_query(const Query *query, size_t max_spans, ThreadStates *ret, Error *error) {
    CLEANUP(builder_clear)
    Builder builder = {{.names = STRING_TABLE(), .nodes = TABLE_OF_KEYS(NameNode)},
                       TABLE_OF_KEYS(ThreadKey),
                       max_spans};
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    if (selection_copy(query->selection, &selection) < 0)
        return error_out_of_memory(error);
    Query of_threads = *query;
    of_threads.selection = &selection;
    int r =
        select_events(query, &selection, error)
            ?: query_samples(&of_threads, add_sample, &builder, &builder.states.coverage, error);
    if (r == -E2BIG)
        return error_set(error, -EDOM,
                         "the selection has over %s turns, waits and samples; choose a shorter "
                         "window, or one app or process",
                         format_count(max_spans).text);
    ARRAY_FOREACH(thread, &builder.states.threads)
        if (r == 0 && join_wakeups(thread) < 0)
            r = error_out_of_memory(error);
    if (r < 0)
        return r;
    builder.states.coverage.merged_left_out = builder.merged;
    ARRAY_SORT(&builder.states.threads, compare_threads);
    *ret = builder.states;
    builder.states = (ThreadStates){0};
    return 0;
}
