/* A gauge is exact, so its noise is only its own ups and downs. What counts is its floor: the least
 * that it reads from some time on. That must rise by much more than the gauge ever falls, and a
 * little at a time, since a program that takes what it needs at once has no leak. */
#include "report/explain/gauges.h"

#include <math.h>

#include "query/profile.h"
#include "report/numbers.h"

#define LEAST_GROWTH (64.0 * MIB)
#define LEAST_SHARE 0.3
/* So much counts whatever share it is. */
#define AMPLE_GROWTH (512.0 * MIB)
/* A leak may follow so many sudden steps. */
#define MAX_STEPS_PASSED 3
#define TIMES_ITS_FALLS 2
/* A program fills its caches and its heap at first. */
#define YOUTH NSEC_PER_MINUTE
#define MIN_READINGS 5
/* The growth lies between the times at which this much of it was done, and left. */
#define TAIL 0.02
/* Each third of that time has at least this much of it. */
#define LEAST_OF_THIRD 0.1
/* A heap's floor shows only after some collections. */
#define MIN_HEAP_FALLS 3
/* Growth by this much ranks like a minute of one more busy CPU. */
#define HEAVY_GROWTH (256.0 * MIB)

static bool was_killed_for_memory(const History *history, const Gauge *gauge) {
    ARRAY_FOREACH(mark, &history->marks)
        if (mark->pid == gauge->pid && streq(mark->kind, "oom-kill"))
            return true;
    return false;
}

static bool is_steady(const GaugeReading *floors, size_t first, size_t last) {
    size_t at = first;
    for (int third = 1; third <= 3; third++) {
        size_t start = at;
        while (at < last && 3 * (floors[at].time - floors[first].time) <
                                third * (floors[last].time - floors[first].time))
            at++;
        if (floors[at].value - floors[start].value <
            LEAST_OF_THIRD * (floors[last].value - floors[first].value))
            return false;
    }
    return last - first + 1 >= MIN_READINGS;
}

/* Of a floor, which never falls. Returns whether it grew. */
static bool find_rise(const GaugeReading *floors, size_t count, double least, Change *change) {
    size_t first = 0, last = count - 1;
    double base = floors[0].value, growth = floors[last].value - base;
    if (growth < fmax(least, fmin(LEAST_SHARE * base, AMPLE_GROWTH)))
        return false;
    while (floors[first + 1].value <= base + TAIL * growth)
        first++;
    while (floors[last - 1].value >= base + (1 - TAIL) * growth)
        last--;
    if ((double)(count - 1 - last) <= 2 * TAIL * (double)(last - first))
        last = count - 1; /* it had not slowed down */
    change->span = (Span){floors[first].time, floors[last].time};
    change->lasts = last + 1 == count;
    change->base = floors[first].value;
    change->value = floors[count - 1].value;
    change->impact = 60 * growth / HEAVY_GROWTH;
    return change->kind == CHANGE_OOM_KILL || is_steady(floors, first, last);
}

/* Where it was given back once and for all, the readings up to then; otherwise all. */
static size_t count_until_release(const GaugeReading *readings, size_t count) {
    size_t peak = 0;
    for (size_t i = 0; i < count; i++)
        peak = readings[i].value > readings[peak].value ? i : peak;
    double half = (readings[peak].value - readings[0].value) / 2, lowest = INFINITY;
    for (size_t i = peak; i < count; i++) {
        lowest = fmin(lowest, readings[i].value);
        if (readings[i].value > lowest + half)
            return count;
    }
    return lowest < readings[peak].value - half ? peak + 1 : count;
}

/* `floors` comes with the readings. Returns whether it grew. */
static bool find_growth(GaugeReading *floors, size_t count, size_t least_falls, Change *change) {
    double peak = 0, deepest_fall = 0;
    size_t falls = 0;
    for (size_t i = 0; i < count; i++) {
        peak = fmax(peak, floors[i].value);
        deepest_fall = fmax(deepest_fall, peak - floors[i].value);
        falls += i > 0 && floors[i].value < floors[i - 1].value;
    }
    for (size_t i = count - 1; i-- > 0;)
        floors[i].value = fmin(floors[i].value, floors[i + 1].value);
    double least = fmax(LEAST_GROWTH, TIMES_ITS_FALLS * deepest_fall);
    for (size_t first = 0, tries = 0;
         falls >= least_falls && first + 1 < count && tries <= MAX_STEPS_PASSED; tries++) {
        if (find_rise(floors + first, count - first, least, change))
            return true;
        size_t steepest = ++first;
        for (size_t i = first; i < count; i++)
            if (floors[i].value - floors[i - 1].value >
                floors[steepest].value - floors[steepest - 1].value)
                steepest = i;
        first = steepest;
    }
    return false;
}

/* Without that, it has only mapped more of a file or of shared memory, as a database does. Returns
 * 1, 0 or a failure. */
static int has_touched_it(const Inquiry *inquiry, const Change *change, Error *error) {
    const EventCoverage *growth = coverage_find_event(&inquiry->history.coverage, "growth");
    if (!growth)
        return 1;
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    CLEANUP(profile_clear) Profile touched = {0};
    Query query;
    int r = inquiry_select(inquiry, "growth", NULL, &selection, &query, error)
                ?: selection_add_pid(&selection, change->life.pid, error);
    selection.since = change->span.since;
    selection.until = change->span.until;
    r = r ?: query_profile(&query, &(ProfileOptions){.without_stacks = true}, &touched, error);
    double seen = share_of(touched.coverage.rate_time, span_length(change->span));
    return r ?: (double)touched.coverage.value >= seen * (change->value - change->base) / 4;
}

static int search_gauge(Inquiry *inquiry, const Gauge *gauge, Error *error) {
    const History *history = &inquiry->history;
    bool was_killed = gauge->pid != ID_UNKNOWN && was_killed_for_memory(history, gauge);
    size_t skipped = was_killed
                         ? 0
                         : COUNT_LEADING(i, gauge->readings.count,
                                         gauge->readings.items[i].time < gauge->start_time + YOUTH);
    size_t count = gauge->readings.count - skipped;
    if (count < 2 || !streq(gauge->unit, "bytes") || endswith(gauge->event, ".available"))
        return 0;
    CLEANUP(freep) GaugeReading *floors = malloc(count * sizeof(*floors));
    if (!floors)
        return error_out_of_memory(error);
    memcpy(floors, gauge->readings.items + skipped, count * sizeof(*floors));

    /* A cgroup's memory includes the page cache, which always grows. */
    bool is_resident = streq(gauge->event, "process.memory.resident"),
         is_heap = streq(gauge->event, "jvm.heap.used");
    Role role = is_resident || is_heap                      ? ROLE_CAUSE
                : streq(gauge->event, "cgroup.memory.used") ? ROLE_ECHO
                                                            : ROLE_SYMPTOM;
    Change change = {was_killed ? CHANGE_OOM_KILL : CHANGE_GROWTH,
                     {gauge->event, "", "", gauge->who},
                     gauge->unit,
                     {gauge->event, .role = role},
                     .occurrences = 1,
                     .life.pid = gauge->pid};
    if (!find_growth(floors, is_heap ? count : count_until_release(floors, count),
                     is_heap ? MIN_HEAP_FALLS : 0, &change))
        return 0;
    int r = is_resident ? has_touched_it(inquiry, &change, error) : 1;
    if (r <= 0)
        return r;
    change.kind = CHANGE_GROWTH;
    change.lasts &= change.span.until + 3 * history->step >= history->coverage.store.last ||
                    change.span.until + 3 * history->step >= history->coverage.until;
    change.impact /= role == ROLE_CAUSE ? 1 : 10;
    return ARRAY_PUSH(&inquiry->changes, change) < 0 ? error_out_of_memory(error) : 0;
}

int gauges_find_growth(Inquiry *inquiry, Error *error) {
    int r = 0;
    ARRAY_FOREACH(gauge, &inquiry->history.gauges)
        r = r ?: search_gauge(inquiry, gauge, error);
    inquiry->curves_compared += inquiry->history.gauges.count;
    return r;
}
