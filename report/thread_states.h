/* When each thread ran, was ready and was blocked: what the page's thread view and the Perfetto
 * export show. It is put together from whichever of run, cpu, off-cpu and wakeup were recorded. */
#pragma once

#include "query/query.h"

typedef enum ThreadState {
    THREAD_RUNNING,
    THREAD_RUNNABLE,
    THREAD_SLEEPING,
    THREAD_UNINTERRUPTIBLE,
    THREAD_SAMPLED, /* a sample of the cpu event, which has no duration */
    THREAD_STATE_COUNT,
} ThreadState;

extern const char *const thread_state_names[THREAD_STATE_COUNT];

typedef struct StateSpan {
    nsec_t since, duration;
    uint64_t value, count; /* as its sample has them */
    ThreadState state;
    bool is_sum;    /* of many turns or waits, which lie somewhere within it */
    uint32_t cpu;   /* or ID_UNKNOWN */
    uint32_t stack; /* a node, or 0 */
    uint32_t waker_stack;
    const char *waker_app, *waker_thread; /* or NULL */
} StateSpan;

typedef ARRAY(StateSpan) StateSpans;

typedef struct ThreadTrack {
    const char *host, *app, *name;
    uint32_t pid, tid;
    StateSpans spans; /* by their start */
    StateSpans wakeups;
} ThreadTrack;

typedef struct NameNode {
    uint32_t parent, name; /* a node or 0, and an index of `names` */
} NameNode;

typedef struct ThreadStates {
    ARRAY(ThreadTrack) threads; /* by host, process and thread */
    Table names;
    Table nodes; /* of NameNode; a node is its index plus 1 */
    Coverage coverage;
} ThreadStates;

/* The selection's own events do not count, nor do samples that thinning has merged. Fails with
 * -EDOM beyond `max_spans`. */
int thread_states_query(const Query *query, size_t max_spans, ThreadStates *ret, Error *error);
void thread_states_clear(ThreadStates *states);

static inline NameNode thread_states_node(const ThreadStates *states, uint32_t node) {
    return *(const NameNode *)table_key(&states->nodes, node - 1);
}
