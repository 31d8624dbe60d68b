#include "query/estimate.h"

#include "query/scan.h"
#include "store/sum.h"

/* Up to this many times as many samples, a subset would save little. */
#define EXACT_FACTOR 2.5

/* By the level of the sums that were read: their part of the variance, times 4. */
typedef struct Weights {
    double squares[SUM_MAX_LEVEL + 1];
} Weights;

static int weigh_row(Scan *scan, void *context, const Row *row, const Amount *amount) {
    Weights *weights = context;
    if (scan_row_is_drawn(scan, row))
        weights->squares[scan->sum_level] += (double)amount->value * (double)amount->value;
    return 0;
}

static int weigh_segment(Scan *scan, void *context) {
    int r = scan_select_sources(scan);
    return r <= 0 ? r : scan_rows(scan, weigh_row, NULL, context);
}

/* What the variance would be with no sum above that level. */
static double squares_up_to(const Weights *weights, unsigned max_level) {
    double squares = 0;
    for (unsigned level = SUM_MAX_LEVEL; level > 0; level--)
        squares = (squares + weights->squares[level]) / (level > max_level ? SUM_FAN_OUT : 1);
    return squares;
}

/* From the indexes alone, so it is too high by what the window or a selector leaves out. */
static int count_samples(Scan *scan, uint64_t *ret) {
    CLEANUP(scan_clear) Scan preview = {0};
    int r = scan_preview(scan, &preview, NULL, NULL);
    *ret = 0;
    ARRAY_FOREACH(event, &preview.builder.coverage.events)
        if (event->type.shape != SHAPE_GAUGE &&
            matcher_takes_event(&scan->matcher, event->type.name))
            *ret = add_saturating(*ret, event->samples);
    return r;
}

int estimate_plan(const Query *query, const Key *keys, size_t key_count, EstimatePlan *ret,
                  Error *error) {
    *ret = (EstimatePlan){0};
    if (query->is_exact)
        return 0;
    double stacks = (double)(query->estimate_stacks ?: ESTIMATE_STACKS);
    CLEANUP(scan_clear) Scan scan;
    uint64_t samples = 0;
    int r = scan_init(&scan, query, error) ?: count_samples(&scan, &samples);
    if (r < 0 || (double)samples <= EXACT_FACTOR * stacks)
        return r < 0 ? scan_finish(&scan, r, NULL) : 0;

    Weights weights = {0};
    scan_need_keys(&scan, keys, key_count);
    scan.weighs_sums = scan.reads_ahead = true;
    scan.max_sum_level = SUM_MAX_LEVEL;
    if ((r = scan_run(&scan, weigh_segment, &weights)) < 0)
        return scan_finish(&scan, r, NULL);
    double value = (double)scan.sum.value;
    if ((double)scan.sum.samples <= EXACT_FACTOR * stacks)
        return 0;
    *ret = (EstimatePlan){(uint64_t)(value / stacks), SUM_MAX_LEVEL};
    while (ret->max_sum_level > 0 &&
           squares_up_to(&weights, ret->max_sum_level) > value * value / stacks)
        ret->max_sum_level--;
    return 0;
}
