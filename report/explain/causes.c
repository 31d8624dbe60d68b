#include "report/explain/causes.h"

#include <math.h>

/* Counters are read every few seconds, and a sampled wait is spread over some more. */
#define LEAST_TOLERANCE (20 * NSEC_PER_SEC)
#define WARM_UP NSEC_PER_MINUTE
/* Others wait for a CPU because of a neighbour only where so little of the host is idle. */
#define MOST_IDLE_SHARE 0.3
#define SHARE_OF_EFFECTS 0.5

static nsec_t tolerance_of(const Inquiry *inquiry, Span a, Span b) {
    return MAX(MAX(LEAST_TOLERANCE, 2 * inquiry->history.step),
               MIN(span_length(a), span_length(b)) / 5);
}

static bool starts_with(const Inquiry *inquiry, Span a, Span b) {
    return llabs(a.since - b.since) <= tolerance_of(inquiry, a, b) &&
           span_length(span_shared(span_widened(a, inquiry->history.step), b)) > 0;
}

/* An effect may set in late, but does not come first, and is mostly over when its cause is. */
static bool lies_within(const Inquiry *inquiry, Span cause, Span effect) {
    Span room = span_widened(cause, tolerance_of(inquiry, cause, effect));
    return starts_with(inquiry, cause, effect) ||
           (effect.since >= room.since && effect.until <= room.until &&
            span_length(span_shared(cause, effect)) >= span_length(cause) / 4);
}

static bool coincides(const Inquiry *inquiry, Span a, Span b) {
    return starts_with(inquiry, a, b) && llabs(a.until - b.until) <= tolerance_of(inquiry, a, b);
}

static bool is_wait(const Change *change, const char *state) {
    return change_is(change, "off-cpu") && streq(change->key.facet, state);
}

/* True also where the host's counters are not known. */
static bool were_cpus_full(const Inquiry *inquiry, Span span) {
    const History *history = &inquiry->history;
    double idle = 0, all = 0;
    ARRAY_FOREACH(curve, &history->curves)
        for (size_t i = 0; startswith(curve->key.event, "host.cpu.") && i < curve->points.count;
             i++) {
            const CurvePoint *point = &curve->points.items[i];
            double part =
                point->value *
                seconds_of(span_length(span_shared(history_step_span(history, point->step), span)));
            idle += endswith(curve->key.event, ".idle") || endswith(curve->key.event, ".iowait")
                        ? part
                        : 0;
            all += part;
        }
    return idle <= MOST_IDLE_SHARE * all;
}

static bool has_own(const Inquiry *inquiry, const Change *change, const char *event) {
    ARRAY_FOREACH(other, &inquiry->changes)
        if (change_is(other, event) && !*other->key.function &&
            who_is_together(&other->key.who, &change->key.who) &&
            starts_with(inquiry, other->span, change->span))
            return true;
    return false;
}

static bool starves(const Inquiry *inquiry, const Change *cause, const Change *effect) {
    if (change_is(cause, "disk") || change_is(cause, "fault"))
        return is_wait(effect, "uninterruptible");
    return (change_is(cause, "cpu") || change_is(cause, "host.cpu.steal")) &&
           is_wait(effect, "runnable") && !has_own(inquiry, effect, "cgroup.cpu.throttled") &&
           were_cpus_full(inquiry, cause->span);
}

/* For a process that ended or began. Its memory grew before, and the rest follows. */
static Relation relation_to_ending(const Inquiry *inquiry, const Change *cause,
                                   const Change *effect) {
    Span after = {cause->span.since - LEAST_TOLERANCE - inquiry->history.step,
                  cause->span.until + MAX(WARM_UP, 2 * inquiry->history.step)};
    bool follows = effect->span.since >= after.since && effect->span.since < after.until;
    bool is_own = cause->kind == CHANGE_BOOT || who_is_together(&cause->key.who, &effect->key.who);
    bool ends_then = effect->span.until >= after.since && effect->span.until < after.until;
    if (is_own && (follows || (ends_then && cause->kind >= CHANGE_CRASH) ||
                   (ends_then && effect->kind >= CHANGE_RESTART)))
        return RELATION_OWN;
    bool is_symptom = effect->kind == CHANGE_FALL || effect->measure.role != ROLE_CAUSE;
    return is_symptom && (starts_with(inquiry, cause->span, effect->span) ||
                          (cause->kind == CHANGE_OOM_KILL && ends_then))
               ? RELATION_COINCIDENT
               : RELATION_NONE;
}

/* Then what it did is the news, and the crash is how that ended. */
static bool ends_in(const Inquiry *inquiry, const Change *work, const Change *crash) {
    return crash->kind == CHANGE_CRASH && work->kind <= CHANGE_NEW &&
           work->measure.role == ROLE_CAUSE && !work->is_routine &&
           who_is_together(&work->key.who, &crash->key.who) &&
           llabs(work->span.until - crash->span.since) <= LEAST_TOLERANCE + inquiry->history.step &&
           work->span.since < crash->span.since - inquiry->history.step;
}

/* Memory that has grown brings collections and page faults, also after the growth has ended. */
static bool runs_short(const Inquiry *inquiry, const Change *growth, const Change *effect) {
    return growth->kind == CHANGE_GROWTH && growth->measure.role == ROLE_CAUSE &&
           (change_is(effect, "jvm.gc.pause") || change_is(effect, "jvm.safepoint.time") ||
            change_is(effect, "fault")) &&
           who_is_together(&growth->key.who, &effect->key.who) &&
           effect->span.since > growth->span.since &&
           effect->span.since <= growth->span.until + WARM_UP + inquiry->history.step;
}

static Relation relation_of(const Inquiry *inquiry, const Change *cause, const Change *effect) {
    if (cause->kind >= CHANGE_RESTART)
        return relation_to_ending(inquiry, cause, effect);
    if (ends_in(inquiry, cause, effect) || runs_short(inquiry, cause, effect))
        return RELATION_OWN;
    if (effect->kind >= CHANGE_RESTART || !lies_within(inquiry, cause->span, effect->span))
        return RELATION_NONE;
    if (who_is_together(&cause->key.who, &effect->key.who))
        return RELATION_OWN;
    if (starves(inquiry, cause, effect))
        return RELATION_VICTIM;
    /* Two programs that each did something of their own are two findings. */
    bool is_symptom = effect->kind == CHANGE_FALL || effect->measure.role != ROLE_CAUSE;
    return (is_symptom && starts_with(inquiry, cause->span, effect->span)) ||
                   (who_is_host(&effect->key.who) && is_symptom) ||
                   (coincides(inquiry, cause->span, effect->span) &&
                    cause->is_routine == effect->is_routine)
               ? RELATION_COINCIDENT
               : RELATION_NONE;
}

/* What is routine explains only its usual effects, so that no news is folded away with it. */
static bool would_hide(const Inquiry *inquiry, const Change *cause, const Change *effect,
                       Relation relation) {
    if (!cause->is_routine || effect->is_routine || effect->measure.role == ROLE_ECHO ||
        relation == RELATION_VICTIM)
        return false;
    nsec_t end = cause->span.until + (cause->kind >= CHANGE_RESTART ? 2 * WARM_UP : 0) +
                 tolerance_of(inquiry, cause->span, effect->span);
    return effect->span.until > end || (relation != RELATION_OWN && !who_is_host(&effect->key.who));
}

/* Lower leads sooner. */
static int precedence_of(const Inquiry *inquiry, const Change *change) {
    ARRAY_FOREACH(other, &inquiry->changes)
        if (ends_in(inquiry, other, change) || runs_short(inquiry, other, change))
            return 2;
    if (change->kind >= CHANGE_RESTART)
        return change->is_routine ? 2 : 0;
    /* Whoever asks for more than its quota is throttled. */
    bool is_cause =
        change->measure.role == ROLE_CAUSE && change->kind != CHANGE_FALL &&
        !(change_is(change, "cgroup.cpu.throttled") && has_own(inquiry, change, "cpu")) &&
        !(*change->key.function && has_own(inquiry, change, "cpu"));
    if (is_cause)
        return change->is_routine ? 2 : 1;
    return change->measure.role == ROLE_ECHO ? 6
           : who_is_host(&change->key.who)   ? 5
           : change->is_routine              ? 4
                                             : 3;
}

typedef struct Candidate {
    const Change *change;
    int precedence;
    bool is_taken;
} Candidate;

static int compare_candidates(const void *left, const void *right) {
    const Candidate *a = left, *b = right;
    return COMPARE(a->precedence, b->precedence) ?: COMPARE(b->change->impact, a->change->impact) ?: COMPARE(a->change, b->change);
}

static bool touches_window(const Inquiry *inquiry, Span span, nsec_t margin) {
    return span_length(span_shared(span_widened(span, margin), inquiry->window)) > 0;
}

/* One row stands for all runs of a job: the one that ranks highest. */
static bool is_repeat(const Findings *findings, size_t first, const Change *change) {
    for (size_t i = first; change->is_routine && change_is_of_rate(change) && i < findings->count;
         i++) {
        const Change *other = &findings->items[i].cause;
        if (other->is_routine && change_is_of_rate(other) &&
            (other->kind == CHANGE_FALL) == (change->kind == CHANGE_FALL) &&
            memcmp(&other->key, &change->key, sizeof(CurveKey)) == 0)
            return true;
    }
    return false;
}

int causes_group(Inquiry *inquiry, Findings *findings) {
    CLEANUP(array_clear) ARRAY(Candidate) candidates = {0};
    ARRAY_FOREACH(change, &inquiry->changes)
        if (touches_window(inquiry, change->span, WARM_UP) &&
            ARRAY_PUSH(&candidates, (Candidate){change, precedence_of(inquiry, change)}) < 0)
            return -ENOMEM;
    ARRAY_SORT(&candidates, compare_candidates);
    size_t first = findings->count;
    ARRAY_FOREACH(lead, &candidates) {
        const Change *cause = lead->change;
        if (lead->is_taken || cause->measure.role == ROLE_ECHO)
            continue;
        Finding finding = {inquiry, *cause, .impact = cause->impact, .hosts = 1};
        bool is_in_window = touches_window(inquiry, cause->span, 0);
        int r = 0;
        for (Candidate *other = lead + 1; r == 0 && other < candidates.items + candidates.count;
             other++) {
            Relation relation =
                other->is_taken ? RELATION_NONE : relation_of(inquiry, cause, other->change);
            if (relation == RELATION_NONE || would_hide(inquiry, cause, other->change, relation))
                continue;
            /* This time the job did harm. */
            finding.cause.is_routine &= relation != RELATION_VICTIM || other->change->is_routine;
            other->is_taken = true;
            is_in_window |= touches_window(inquiry, other->change->span, 0);
            finding.impact =
                fmax(finding.impact, cause->impact + SHARE_OF_EFFECTS * other->change->impact);
            r = ARRAY_PUSH(&finding.effects, (Effect){other->change, relation});
        }
        bool is_kept = r == 0 && is_in_window && !is_repeat(findings, first, &finding.cause);
        if (!is_kept || (r = ARRAY_PUSH(findings, finding)) < 0)
            array_clear(&finding.effects);
        if (r < 0)
            return r;
    }
    return 0;
}
