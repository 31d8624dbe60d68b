/* Finds the stretches in which a rate was at another level than around them.
 *
 * Load wanders, but an incident has an edge. So at every step, and for widths that double, the
 * mean just after is compared with the mean just before, as a ratio. The same comparison at all
 * other steps shows how much this very series varies at that width, and the sizes of its samples
 * show what sampling adds. An edge counts if it is beyond both, and large enough to matter.
 *
 * From an edge the new level is followed forwards, and the old one backwards. The one that ends
 * first is the episode, and the other is its baseline. If neither ends, it is a lasting step. */
#pragma once

#include "base/array.h"

/* The steps of a rate that were recorded, in order. */
typedef struct Signal {
    size_t count;
    const double *values, *variances;
    const uint32_t *stretches; /* steps with a long gap between them differ in this */
} Signal;

typedef struct EpisodeLimits {
    double least_rise, least_ratio;
    double noise_factor;
} EpisodeLimits;

typedef struct RateEpisode {
    size_t first, end; /* `end` is excluded, and is the signal's count if it lasts */
    size_t base_first, base_end;
    double base, value;
    bool is_significant; /* the others only show what is usual */
} RateEpisode;

typedef ARRAY(RateEpisode) RateEpisodes;

/* The fewest steps that a baseline can have. */
#define MIN_BASELINE_STEPS 8

/* How many comparisons the search makes in so many steps, as far as they are independent. */
static inline double episodes_comparisons(size_t steps) {
    return 2.0 * (double)steps;
}

/* Replaces the content of `episodes`, in order of time. Returns 0 or -ENOMEM. */
int episodes_find(const Signal *signal, const EpisodeLimits *limits, RateEpisodes *episodes);
