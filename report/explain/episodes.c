#include "report/explain/episodes.h"

#include <math.h>

#include "report/noise.h"

#define MAX_WIDTHS 9
#define MIN_WIDTH_BEFORE 3
/* An edge is looked into from this many standard deviations. */
#define CANDIDATE_SCORE 2.5
/* A level has ended once so many steps are clearly at the other, or a quarter of its length. */
#define MIN_RETURN_STEPS 4
#define MAX_RETURN_STEPS 16
#define MIN_BASE_WIDTH 24
#define STEPS_BEFORE_GAP 100
/* Of two levels, one at each end of the signal, the first is the usual one unless the second lasts
 * so much longer. */
#define TIMES_LONGER_IF_USUAL 3
/* With fewer comparisons left, a width says nothing of the noise. */
#define MIN_COMPARISONS 6
/* With so many independent ones, an episode's own edges do not distort it. */
#define AMPLE_COMPARISONS 60
/* In fewer steps, an episode's two edges are over a quarter of all comparisons, and so pass for the
 * usual noise. Any edge is then looked into, as is_significant() leaves them out of the noise. */
#define MIN_STEPS_FOR_SPREAD 48

typedef struct Edge {
    size_t at, level; /* its first step, and the logarithm of its width */
    double score;
} Edge;

typedef struct Finder {
    const Signal *signal;
    const EpisodeLimits *limits;
    double *sums, *variance_sums; /* of the steps before each */
    double *scratch;
    bool *is_taken;             /* by step: an episode has an edge there */
    double spreads[MAX_WIDTHS]; /* or -1 */
    ARRAY(Edge) edges;
} Finder;

typedef struct Contrast {
    double before, after;
    double change, sampling; /* the logarithm of their ratio, and its standard error */
} Contrast;

static void finder_clear(Finder *finder) {
    free(finder->sums);
    free(finder->is_taken);
    array_clear(&finder->edges);
}

static double mean_of(const double *sums, size_t first, size_t end) {
    return fmax(sums[end] - sums[first], 0) / (double)(end - first);
}

static size_t width_before(size_t level) {
    return MAX((size_t)1 << level, MIN_WIDTH_BEFORE);
}

/* The step before an edge is left out, as the change may lie within it. */
static bool has_contrast(const Signal *signal, size_t at, size_t level) {
    size_t before = width_before(level) + 1, end = at + ((size_t)1 << level);
    return at >= before && end <= signal->count &&
           signal->stretches[at - before] == signal->stretches[end - 1];
}

/* Adding the least rise to both keeps small rates from having large ratios. */
static Contrast contrast_at(const Finder *finder, size_t at, size_t level) {
    size_t before = width_before(level), after = (size_t)1 << level;
    Contrast contrast = {mean_of(finder->sums, at - 1 - before, at - 1),
                         mean_of(finder->sums, at, at + after)};
    double old = contrast.before + finder->limits->least_rise,
           new = contrast.after + finder->limits->least_rise;
    contrast.change = log(new / old);
    contrast.sampling = sqrt(
        mean_of(finder->variance_sums, at - 1 - before, at - 1) / (double)before / (old * old) +
        mean_of(finder->variance_sums, at, at + after) / (double)after / (new *new));
    return contrast;
}

static bool matters(const EpisodeLimits *limits, double a, double b) {
    return fabs(a - b) >= limits->least_rise && fmax(a, b) >= limits->least_ratio * fmin(a, b);
}

static bool spans_edge(size_t at, size_t level, size_t edge) {
    return edge + width_before(level) >= at && edge < at + ((size_t)1 << level) + 1;
}

/* Without the comparisons that span an edge of `apart`, which may be NULL. -1 if too few are left.
 */
static double spread_of(Finder *finder, size_t level, const RateEpisode *apart) {
    size_t count = 0, reach = width_before(level) + ((size_t)1 << level);
    bool is_common = !apart || finder->signal->count >= AMPLE_COMPARISONS * reach;
    if (is_common && finder->spreads[level] >= 0)
        return finder->spreads[level];
    size_t stride = 1 + reach / 8;
    for (size_t at = 0; at < finder->signal->count; at += stride)
        if (has_contrast(finder->signal, at, level) &&
            (is_common ||
             !(spans_edge(at, level, apart->first) || spans_edge(at, level, apart->end))))
            finder->scratch[count++] = contrast_at(finder, at, level).change;
    double positions = (double)(count * stride);
    double spread = count < MIN_COMPARISONS
                        ? -1
                        : noise_spread(finder->scratch, count, 2 * positions / (double)reach);
    if (is_common)
        finder->spreads[level] = spread;
    return spread;
}

static int find_edges(Finder *finder) {
    const Signal *signal = finder->signal;
    for (size_t level = 0; level < MAX_WIDTHS && (size_t)4 << level <= signal->count; level++)
        for (size_t at = 0; at < signal->count; at++) {
            if (!has_contrast(signal, at, level) ||
                !matters(finder->limits,
                         mean_of(finder->sums, at - 1 - width_before(level), at - 1),
                         mean_of(finder->sums, at, at + ((size_t)1 << level))))
                continue;
            /* In a short signal the edge itself widens the spread, which no wandering does faster
             * than this. */
            double spread = fmin(spread_of(finder, level, NULL),
                                 spread_of(finder, 0, NULL) * sqrt((double)(1 << level)));
            spread = signal->count < MIN_STEPS_FOR_SPREAD ? 0 : spread;
            Contrast contrast = contrast_at(finder, at, level);
            double score = fabs(contrast.change) / fmax(fmax(spread, contrast.sampling), 0.01);
            if (score >= CANDIDATE_SCORE &&
                ARRAY_PUSH(&finder->edges, (Edge){at, level, score}) < 0)
                return -ENOMEM;
        }
    return 0;
}

/* Above 0 where a step is nearer to the level `to`. One wild step counts little more than another.
 */
static double lean_of(const Signal *signal, size_t step, double from, double to) {
    return fmin(fmax((signal->values[step] - from) / (to - from), -0.25), 1.25) - 0.5;
}

static size_t locate_edge(const Signal *signal, Edge edge, Contrast contrast) {
    size_t first = edge.at - 1 - width_before(edge.level), best = first + 1;
    double sum = 0, least = INFINITY;
    for (size_t step = first; step + 1 < edge.at + ((size_t)1 << edge.level); step++)
        if ((sum += lean_of(signal, step, contrast.before, contrast.after)) < least) {
            least = sum;
            best = step + 1;
        }
    return best;
}

typedef struct Extent {
    size_t length;
    bool ends; /* before the signal does, or a gap comes */
} Extent;

/* How long the level `to` holds from a step on, in a direction of 1 or -1. */
static Extent follow_level(const Signal *signal, size_t start, int direction, double from,
                           double to) {
    Extent extent = {0};
    double sum = 0, most = 0;
    size_t steps = 0;
    for (size_t step = start;
         step < signal->count && signal->stretches[step] == signal->stretches[start];
         step += direction) {
        steps++;
        if ((sum += lean_of(signal, step, from, to)) > most) {
            most = sum;
            extent.length = steps;
        }
        if (2 * (most - sum) >=
            (double)MIN(MAX(extent.length / 4, MIN_RETURN_STEPS), MAX_RETURN_STEPS))
            break;
    }
    extent.ends = 2 * (most - sum) >= (double)MIN(extent.length, 2) - 0.5;
    if (!extent.ends)
        extent.length = steps;
    return extent;
}

static bool has_edge_at(const Finder *finder, size_t at, size_t level, double change) {
    return has_contrast(finder->signal, at, level) &&
           contrast_at(finder, at, level).change / change >= 0.5;
}

/* Whether the edge ends an episode, rather than begins one. */
static bool is_an_end(const Finder *finder, size_t at, size_t level, Contrast contrast,
                      Extent earlier, Extent later) {
    size_t first = at - earlier.length;
    if (earlier.ends)
        return (!later.ends || earlier.length < later.length) &&
               (earlier.length < MIN_BASELINE_STEPS ||
                has_edge_at(finder, first, level, -contrast.change));
    /* Its start was not seen. */
    if (first >= MIN_BASELINE_STEPS) {
        double before_gap = mean_of(finder->sums, first - MIN(first, STEPS_BEFORE_GAP), first);
        return fabs(before_gap - contrast.after) < fabs(before_gap - contrast.before);
    }
    return earlier.length >= MIN_BASELINE_STEPS &&
           TIMES_LONGER_IF_USUAL * earlier.length < later.length;
}

/* Returns whether there is one. */
static bool outline(const Finder *finder, Edge edge, RateEpisode *ret) {
    const Signal *signal = finder->signal;
    Contrast contrast = contrast_at(finder, edge.at, edge.level);
    size_t at = locate_edge(signal, edge, contrast);
    Extent later = follow_level(signal, at, 1, contrast.before, contrast.after);
    Extent earlier = follow_level(signal, at - 1, -1, contrast.after, contrast.before);
    if (later.length == 0 || earlier.length == 0)
        return false;
    bool is_end = is_an_end(finder, at, edge.level, contrast, earlier, later);
    RateEpisode episode =
        is_end ? (RateEpisode){at - earlier.length, at} : (RateEpisode){at, at + later.length};

    /* What came just before is the baseline, unless there is too little of it. */
    size_t wanted = MAX(episode.end - episode.first, MIN_BASE_WIDTH);
    size_t quiet =
        is_end ? follow_level(signal, episode.first - 1, -1, contrast.before, contrast.after).length
               : earlier.length;
    bool lasts = episode.end == signal->count;
    size_t quiet_after =
        lasts    ? 0
        : is_end ? later.length
                 : follow_level(signal, episode.end, 1, contrast.after, contrast.before).length;
    if (quiet >= MIN_BASELINE_STEPS || quiet >= quiet_after) {
        episode.base_first = episode.first - MIN(quiet, wanted);
        episode.base_end = episode.first - (quiet > 1);
    } else {
        episode.base_first = episode.end + 1;
        episode.base_end = episode.end + MIN(quiet_after, wanted);
    }
    if (episode.base_end <= episode.base_first || (lasts && episode.first < MIN_BASELINE_STEPS))
        return false;
    size_t trim =
        episode.end - episode.first > 3; /* its first and last steps may be only partly in it */
    episode.base = mean_of(finder->sums, episode.base_first, episode.base_end);
    episode.value = mean_of(finder->sums, episode.first + trim, episode.end - (lasts ? 0 : trim));
    *ret = episode;
    return matters(finder->limits, episode.base, episode.value);
}

/* Whether a contrast there has the edge of a stronger episode within it. */
static bool spans_taken(const Finder *finder, size_t at, size_t level) {
    size_t first = at - width_before(level),
           end = MIN(at + ((size_t)1 << level), finder->signal->count);
    return memchr(finder->is_taken + first, true, end + 1 - first);
}

/* By its start, or by its end where the start was not seen. */
static bool is_significant(Finder *finder, const RateEpisode *episode) {
    bool by_start = has_contrast(finder->signal, episode->first, 0);
    size_t edge = by_start ? episode->first : episode->end;
    double direction = (episode->value > episode->base) == by_start ? 1 : -1;
    for (size_t level = 0;
         level < MAX_WIDTHS && (size_t)1 << level <= episode->end - episode->first; level++) {
        double spread = spread_of(finder, level, episode);
        for (size_t at = edge; spread >= 0 && at <= edge + 1; at++) {
            if (!has_contrast(finder->signal, at, level) || spans_taken(finder, at, level))
                continue;
            Contrast contrast = contrast_at(finder, at, level);
            if (direction * contrast.change >
                finder->limits->noise_factor * fmax(spread, contrast.sampling))
                return true;
        }
    }
    return false;
}

static int compare_scores(const void *left, const void *right) {
    const Edge *a = left, *b = right;
    return COMPARE(b->score, a->score) ?: COMPARE(a->level, b->level) ?: COMPARE(a->at, b->at);
}

static int compare_starts(const void *left, const void *right) {
    return COMPARE(((const RateEpisode *)left)->first, ((const RateEpisode *)right)->first);
}

int episodes_find(const Signal *signal, const EpisodeLimits *limits, RateEpisodes *episodes) {
    size_t room = signal->count + 1;
    CLEANUP(finder_clear)
    Finder finder = {signal, limits, calloc(3 * room, sizeof(double)),
                     .is_taken = calloc(room, sizeof(bool))};
    if (!finder.sums || !finder.is_taken)
        return -ENOMEM;
    finder.variance_sums = finder.sums + room;
    finder.scratch = finder.variance_sums + room;
    for (size_t i = 0; i < signal->count; i++) {
        finder.sums[i + 1] = finder.sums[i] + signal->values[i];
        finder.variance_sums[i + 1] = finder.variance_sums[i] + signal->variances[i];
    }
    for (size_t level = 0; level < MAX_WIDTHS; level++)
        finder.spreads[level] = -1;

    episodes->count = 0;
    if (find_edges(&finder) < 0)
        return -ENOMEM;
    ARRAY_SORT(&finder.edges, compare_scores);
    ARRAY_FOREACH(edge, &finder.edges) {
        RateEpisode episode;
        if (spans_taken(&finder, edge->at, edge->level) || !outline(&finder, *edge, &episode) ||
            finder.is_taken[episode.first])
            continue;
        episode.is_significant = is_significant(&finder, &episode);
        finder.is_taken[episode.first] = true;
        finder.is_taken[episode.end] = episode.end < signal->count;
        if (ARRAY_PUSH(episodes, episode) < 0)
            return -ENOMEM;
    }
    ARRAY_SORT(episodes, compare_starts);
    return 0;
}
