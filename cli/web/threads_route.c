#include "cli/web/threads_route.h"

#include "cli/web/rows.h"
#include "report/summary.h"
#include "report/thread_states.h"

#define DEFAULT_THREADS 300
#define MAX_SPANS 100000

static json_t *waker_json(const StateSpan *span) {
    return span->waker_thread
               ? json_pack("{so so sI}", "app", json_text(span->waker_app), "thread",
                           json_text(span->waker_thread), "stack", (json_int_t)span->waker_stack)
               : json_null();
}

/* As an array, since there are many. Its time counts from the window's start, as JavaScript's
 * numbers cannot hold nanoseconds since 1970. */
static json_t *span_json(const StateSpan *span, nsec_t start) {
    return json_pack("[I I s o o b o I o]", (json_int_t)(span->since - start),
                     (json_int_t)span->duration, thread_state_names[span->state],
                     json_amount(span->value), json_amount(span->count), span->is_sum,
                     span->cpu == ID_UNKNOWN ? json_null() : json_integer(span->cpu),
                     (json_int_t)span->stack, waker_json(span));
}

static json_t *thread_json(const ThreadTrack *thread, nsec_t start) {
    json_t *spans = json_array();
    ARRAY_FOREACH(span, &thread->spans)
        rows_push(&spans, span_json(span, start));
    return json_pack("{so so sI so sI so}", "host", json_text(thread->host), "app",
                     json_text(thread->app), "pid", (json_int_t)thread->pid, "thread",
                     json_text(thread->name), "tid", (json_int_t)thread->tid, "spans", spans);
}

static int compare_counts(const void *left, const void *right) {
    return COMPARE(*(const size_t *)right, *(const size_t *)left);
}

/* Those with the most spans, in their own order. */
static json_t *busiest_json(const ThreadStates *states, size_t limit) {
    CLEANUP(array_clear) ARRAY(size_t) counts = {0};
    ARRAY_FOREACH(thread, &states->threads)
        if (ARRAY_PUSH(&counts, thread->spans.count) < 0)
            return NULL;
    ARRAY_SORT(&counts, compare_counts);
    size_t least = counts.count > limit ? counts.items[limit - 1] : 0;
    size_t ties = limit - COUNT_LEADING(i, counts.count, counts.items[i] > least);
    json_t *rows = json_array();
    ARRAY_FOREACH(thread, &states->threads) {
        bool is_tie = thread->spans.count == least && ties > 0;
        ties -= is_tie;
        if (thread->spans.count > least || is_tie)
            rows_push(&rows, thread_json(thread, states->coverage.since));
    }
    return rows;
}

static json_t *stacks_json(const ThreadStates *states) {
    json_t *names = json_array(), *parents = json_pack("[i]", 0), *frames = json_pack("[i]", 0);
    for (size_t i = 0; i < states->names.count; i++)
        rows_push(&names, json_text(table_key(&states->names, i)));
    for (uint32_t id = 1; id <= states->nodes.count; id++) {
        rows_push(&parents, json_integer(thread_states_node(states, id).parent));
        rows_push(&frames, json_integer(thread_states_node(states, id).name));
    }
    return json_pack("{so so so}", "names", names, "parent", parents, "name", frames);
}

int threads_route_answer(const Question *question, Reply *reply, Error *error) {
    CLEANUP(thread_states_clear) ThreadStates states = {0};
    int r = thread_states_query(&question->query, MAX_SPANS, &states, error);
    if (r < 0)
        return r;
    json_t *table =
        rows_json(busiest_json(&states, question->limit ?: DEFAULT_THREADS), states.threads.count);
    if (json_object_update_new(table, stacks_json(&states)) < 0)
        json_decref(TAKE_PTR(table));
    return reply_set_merged(reply, summary_json(&states.coverage), table, error);
}
