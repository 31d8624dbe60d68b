#include "report/long_waits.h"

#include <strings.h>

#include "query/own_code.h"
#include "query/stream.h"

/* A wait that outlasts a segment is stored in pieces, whose ends are this near each other. */
#define SEAM_MILLISECONDS 2
/* Beyond this many waits that a further piece may follow, those that ended long ago are closed. */
#define MAX_UNFINISHED 200000

static const char *const events_of_waits[] = {"off-cpu", "lock", "wakeup", NULL};

/* Its strings are the lister's, and may be NULL. */
typedef struct Wait {
    nsec_t since, duration;
    uint32_t pid, tid;
    const char *host, *app, *thread, *state, *function;
    const char *waker_app, *waker_thread, *waker_function;
} Wait;

typedef struct Seam {
    const char *host;
    uint64_t tid, millisecond;
} Seam;

typedef struct Lister {
    size_t limit;
    ARRAY(Wait) longest;
    nsec_t shortest;  /* of those, once they are enough */
    Table unfinished; /* by Seam: a Wait */
    size_t max_unfinished;
    Table tids, texts;
    Buffer name;
    bool failed;
} Lister;

static void lister_clear(Lister *lister) {
    array_clear(&lister->longest);
    table_clear(&lister->unfinished);
    table_clear(&lister->tids);
    table_clear(&lister->texts);
    buffer_clear(&lister->name);
}

static const char *keep(Lister *lister, const char *text) {
    ssize_t index = text ? table_intern(&lister->texts, text) : 0;
    lister->failed |= index < 0;
    return text && index >= 0 ? table_key(&lister->texts, index) : NULL;
}

static const char *own_function(Lister *lister, Frame *const *stack, size_t depth) {
    if (depth == 0)
        return NULL;
    lister->name.bytes.count = 0;
    frame_append_name(stack[stack_own_leaf(stack, depth)], &lister->name);
    return keep(lister, buffer_text(&lister->name));
}

static int compare_waits(const void *left, const void *right) {
    const Wait *a = left, *b = right;
    return COMPARE(b->duration, a->duration) ?: COMPARE(a->since, b->since) ?: COMPARE(a->tid, b->tid);
}

static void keep_longest(Lister *lister) {
    ARRAY_SORT(&lister->longest, compare_waits);
    if (lister->longest.count == 0 || lister->longest.count < lister->limit)
        return;
    lister->longest.count = lister->limit;
    lister->shortest = lister->longest.items[lister->limit - 1].duration;
}

static void consider(Lister *lister, const Wait *wait) {
    if (wait->duration >= lister->shortest)
        lister->failed |= ARRAY_PUSH(&lister->longest, *wait) < 0;
    if (lister->longest.count >= 2 * lister->limit)
        keep_longest(lister);
}

static void finish_waits(Lister *lister, nsec_t ended_before) {
    for (size_t i = lister->unfinished.count; i-- > 0;) {
        const Wait *wait = table_value(&lister->unfinished, i);
        if (wait->since + wait->duration >= ended_before)
            continue;
        consider(lister, wait);
        table_remove_at(&lister->unfinished, i);
    }
    lister->max_unfinished = lister->unfinished.count + MAX_UNFINISHED;
}

static void add_piece(Lister *lister, Wait wait) {
    for (int step = -SEAM_MILLISECONDS; step <= SEAM_MILLISECONDS; step++) {
        Seam seam = {wait.host, wait.tid, wait.since / NSEC_PER_MSEC + step};
        const Wait *before = table_get(&lister->unfinished, &seam);
        if (!before || before->function != wait.function || before->state != wait.state)
            continue;
        wait.duration += wait.since - before->since;
        wait.since = before->since;
        table_remove(&lister->unfinished, &seam);
        break;
    }
    Seam seam = {wait.host, wait.tid, (wait.since + wait.duration) / NSEC_PER_MSEC};
    Wait *kept = table_ensure(&lister->unfinished, &seam);
    if (kept)
        *kept = wait;
    lister->failed |= !kept;
    if (lister->unfinished.count > lister->max_unfinished)
        finish_waits(lister, wait.since - NSEC_PER_MINUTE);
}

static void name_waker(Lister *lister, const Sample *sample, Wait *wait) {
    size_t first = MIN(stack_waker_marker(sample->stack, sample->depth) + 1, sample->depth);
    wait->waker_app = keep(lister, sample_label(sample, "waker_app"));
    wait->waker_thread = keep(lister, sample_label(sample, "waker_thread"));
    wait->waker_function = own_function(lister, sample->stack + first, sample->depth - first);
}

static int add_sample(void *context, const Sample *sample) {
    Lister *lister = context;
    /* A wait that was found while it lasted has no CPU. */
    bool may_go_on = sample->cpu == ID_UNKNOWN;
    bool is_sum = sample->merged || sample->event->period;
    if (is_sum || !sample->process || (!may_go_on && sample->duration < lister->shortest))
        return 0;
    Wait wait = {
        .since = sample->time,
        .duration = sample->duration,
        .pid = sample->process->pid,
        .tid = sample->tid,
        .host = keep(lister, sample->host),
        .app = keep(lister, sample->process->app ?: sample->process->name),
        .thread = keep(lister, sample->thread),
        .state = keep(lister, sample_label(sample, "state")),
        .function =
            own_function(lister, sample->stack, stack_waker_marker(sample->stack, sample->depth)),
    };
    name_waker(lister, sample, &wait);
    if (may_go_on)
        add_piece(lister, wait);
    else
        consider(lister, &wait);
    return lister->failed ? -ENOMEM : 0;
}

/* The two events date a wait's end a little apart, so its middle decides. */
static int add_waker(void *context, const Sample *sample) {
    Lister *lister = context;
    if (sample->merged || table_find(&lister->tids, &sample->tid) < 0)
        return 0;
    ARRAY_FOREACH(wait, &lister->longest) {
        nsec_t middle = wait->since + wait->duration / 2;
        if (wait->tid == sample->tid && middle >= sample->time &&
            middle < sample->time + sample->duration && streq(wait->host, sample->host))
            name_waker(lister, sample, wait);
    }
    return lister->failed ? -ENOMEM : 0;
}

static int find_wakers(Lister *lister, const Query *query, Error *error) {
    ARRAY_FOREACH(wait, &lister->longest)
        if (table_intern(&lister->tids, &wait->tid) < 0)
            return error_out_of_memory(error);
    CLEANUP(selection_clear)
    Selection selection = {.since = query->selection->since,
                           .until = query->selection->until,
                           .frame_kinds = query->selection->frame_kinds};
    Query wakeups = *query;
    wakeups.selection = &selection;
    return selection_add(&selection, "event", "wakeup", error)
               ?: query_samples(&wakeups, add_waker, lister, NULL, error);
}

static int choose_event(const Query *query, Selection *selection, Error *error) {
    const Patterns *asked = &selection->keys[KEY_EVENT];
    const char *const *event = events_of_waits;
    while (asked->count == 1 && *event && strcasecmp(asked->items[0], *event) != 0)
        event++;
    if (asked->count > 1 || !*event)
        return error_set(error, -EDOM, "only one of off-cpu, lock and wakeup can be listed");
    if (asked->count == 1)
        return 0;
    CLEANUP(coverage_clear) Coverage coverage = {0};
    int r = query_coverage(query, &coverage, error);
    while (*event && !coverage_find_event(&coverage, *event))
        event++;
    return r ?: selection_add(selection, "event", *event ?: events_of_waits[0], error);
}

static json_t *wait_json(const Wait *wait) {
    return json_pack("{so so so so so sI so sI so so so so so}", "time", json_time(wait->since),
                     "duration", json_amount(wait->duration), "state", json_text(wait->state),
                     "host", json_text(wait->host), "app", json_text(wait->app), "pid",
                     (json_int_t)wait->pid, "thread", json_text(wait->thread), "tid",
                     (json_int_t)wait->tid, "function", json_text(wait->function), "waker_app",
                     json_text(wait->waker_app), "waker_thread", json_text(wait->waker_thread),
                     "waker_function", json_text(wait->waker_function), "until",
                     json_time(wait->since + wait->duration));
}

int long_waits_query(const Query *query, size_t limit, json_t **ret_rows, Coverage *ret,
                     Error *error) {
    CLEANUP(lister_clear)
    Lister lister = {.limit = limit,
                     .unfinished = TABLE_OF(Seam, Wait),
                     .max_unfinished = MAX_UNFINISHED,
                     .tids = TABLE_OF_KEYS(uint32_t),
                     .texts = STRING_TABLE()};
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    if (selection_copy(query->selection, &selection) < 0)
        return error_out_of_memory(error);
    Query of_waits = *query;
    of_waits.selection = &selection;
    CLEANUP(coverage_clear) Coverage coverage = {0};
    int r = choose_event(query, &selection, error)
                ?: query_samples(&of_waits, add_sample, &lister, &coverage, error);
    finish_waits(&lister, TIME_MAX);
    keep_longest(&lister);
    if (r == 0 && coverage_find_event(&coverage, "wakeup") && !streq(coverage.event.name, "wakeup"))
        r = find_wakers(&lister, query, error);
    if (r < 0)
        return r;

    json_auto_t *rows = json_array();
    ARRAY_FOREACH(wait, &lister.longest)
        lister.failed |= json_array_append_new(rows, wait_json(wait)) < 0;
    if (lister.failed || !rows)
        return error_out_of_memory(error);
    *ret_rows = TAKE_PTR(rows);
    *ret = coverage;
    coverage = (Coverage){0};
    return 0;
}
