/* A job runs at even intervals, and has done so all along. A service with spiky load has no period,
 * but many bursts all along. What has only begun to recur is neither. */
#include "report/explain/recurrence.h"

#define LEAST_LIKENESS (1.0 / 3)
#define MIN_RUNS 3
/* Of the times at which it was due and could have been seen. */
#define MIN_SHARE_OF_RUNS 0.7
/* The distances to so many others on each side are tried as the period. */
#define PERIODS_TRIED 3
#define MIN_IRREGULAR_BURSTS 6

typedef ARRAY(nsec_t) Times;

static double excess_of(const RateEpisode *episode) {
    return (episode->value - episode->base) * (double)(episode->end - episode->first);
}

static nsec_t start_of(const Observed *observed, size_t step) {
    return observed_span(observed, step, step + 1).since;
}

static bool was_observed(const Observed *observed, nsec_t time) {
    size_t step = COUNT_LEADING(i, observed->steps.count, start_of(observed, i) <= time);
    return step > 0 && time < start_of(observed, step - 1) + observed->history->step;
}

static bool keeps_period(const Observed *observed, const Times *starts, nsec_t own, nsec_t period) {
    nsec_t tolerance = MAX(observed->history->step, period / 10), first = start_of(observed, 0),
           last = start_of(observed, observed->steps.count - 1);
    size_t due = 0, runs = 0;
    /* A period is known only to a step, so the next run is awaited from the last. */
    for (int direction = -1; direction <= 1; direction += 2)
        for (nsec_t time = own + direction * period; time >= first && time <= last;
             time += direction * period) {
            size_t i = COUNT_LEADING(at, starts->count, starts->items[at] < time - tolerance);
            bool has_run = i < starts->count && starts->items[i] <= time + tolerance;
            due += has_run || was_observed(observed, time);
            runs += has_run;
            time = has_run ? starts->items[i] : time;
        }
    /* Among many bursts, a few fit any long period by chance. */
    return runs + 1 >= MAX(MIN_RUNS, (starts->count + 1) / 2) &&
           (double)runs >= MIN_SHARE_OF_RUNS * (double)due;
}

/* Or 0. */
static nsec_t find_period(const Observed *observed, const Times *starts, size_t own) {
    nsec_t shortest = 0;
    for (size_t i = own - MIN(own, PERIODS_TRIED); i < MIN(own + PERIODS_TRIED + 1, starts->count);
         i++) {
        nsec_t period = llabs(starts->items[i] - starts->items[own]);
        if (period > 2 * observed->history->step && (!shortest || period < shortest) &&
            keeps_period(observed, starts, starts->items[own], period))
            shortest = period;
    }
    return shortest;
}

int recurrence_judge(const Observed *observed, const RateEpisodes *episodes,
                     const RateEpisode *episode, Change *change) {
    CLEANUP(array_clear) Times starts = {0};
    size_t own = 0;
    ARRAY_FOREACH(other, episodes) {
        own = other == episode ? starts.count : own;
        if (excess_of(other) / excess_of(episode) >= LEAST_LIKENESS &&
            (other->value - other->base) / (episode->value - episode->base) >= LEAST_LIKENESS &&
            ARRAY_PUSH(&starts, start_of(observed, other->first)) < 0)
            return -ENOMEM;
    }
    change->occurrences = starts.count;
    if (starts.count < MIN_RUNS)
        return 0;
    change->interval = find_period(observed, &starts, own);
    nsec_t mean_gap =
        (starts.items[starts.count - 1] - starts.items[0]) / (nsec_t)(starts.count - 1);
    bool is_spiky = starts.count >= MIN_IRREGULAR_BURSTS &&
                    starts.items[0] - start_of(observed, 0) <= 3 * mean_gap;
    /* One that is out of step with a job is not that job. */
    size_t near = own > 0 ? own - 1 : 1;
    nsec_t others = change->interval || !is_spiky ? 0 : find_period(observed, &starts, near);
    change->is_routine = change->interval || (is_spiky && !others);
    return 0;
}
