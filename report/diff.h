/* What grew and shrank between a base and the present selection. */
#pragma once

#include "report/call_tree.h"
#include "report/json.h"
#include "report/ranking.h"
#include "report/request.h"

/* How the base's values are scaled to compare. */
typedef enum Normalization {
    NORMALIZE_RATE,  /* to as much time, as query/rate.h has it; a gauge is left as it is */
    NORMALIZE_SHARE, /* to the same whole */
    NORMALIZE_NONE,
} Normalization;

/* The error leaves quoting `text` to the caller. */
int normalization_parse(const char *text, Normalization *ret, Error *error);

/* Functions are matched by name alone, so that a renamed library or program compares. */
typedef struct DiffRow {
    const RankingRow *subject; /* the keys and the code, from either side */
    uint64_t self, total, count;
    uint64_t base_self, base_total, base_count; /* scaled */
    uint64_t samples, base_samples;             /* or 0 where they are not known */
    uint64_t noise;                             /* see diff_noise.h */
} DiffRow;

typedef struct Diff {
    ARRAY(DiffRow) rows; /* by the change of self, then of total, largest either way first */
    Ranking present, base;
    Normalization normalization; /* as applied */
    const char *need_for_shares; /* why that is not the one that was asked for, or NULL */
    double scale;
    /* Where the sides differ by who: whether it is known how long each lived. */
    bool is_over_lifetimes, lacks_lifetimes;
    Request base_request;
    /* Modules whose builds differ, so that their addresses do not compare: each one's nameless
     * frames are all called "[MODULE]". */
    Table folded_modules;
} Diff;

/* `query` is the resolved request's, with any hooks. The base reads its stores unless the request
 * names others. Fails with -EDOM where the request's base is wrong. The sides are read at
 * once, so `name_frame` is called from two threads. Clear `ret` also on failure. */
int diff_query(const Request *request, const Query *query, const Grouping *grouping,
               Normalization normalization, Diff *ret, Error *error);
void diff_clear(Diff *diff);

/* The query of its base, given the present's. */
Query diff_base_query(const Diff *diff, const Query *present);

/* The same, with each side's stacks in its `profile` and no rows. */
int diff_query_stacks(const Request *request, const Query *query, const Grouping *grouping,
                      Normalization normalization, Diff *ret, Error *error);
/* Runs one side's query in its own way, and leaves the coverage and every frame in `ret`. It is
 * called for both sides at once, and may be called again for each. */
typedef int DiffReader(void *context, const Query *query, bool is_base, Profile *ret, Error *error);
/* As diff_query_stacks(), for a report that reads the sides itself and scales by `ret->scale`. */
int diff_query_with(const Request *request, const Query *query, DiffReader *reader, void *context,
                    Normalization normalization, Diff *ret, Error *error);
/* Adds the stacks of diff_query_stacks() to an empty tree, below the grouping's keys. Where each
 * side has one group, such as an old and a new app, those levels are left out so that the sides
 * line up. */
int diff_add_to_tree(const Diff *diff, const Grouping *grouping, bool inverted, double min_share,
                     CallTree *tree);

/* The present side's summary_json(), with the base's as `base`, and `normalize` and `scale`. It
 * warns of both sides, and of the host's conditions in the present. */
json_t *diff_summary_json(const Diff *diff, const Query *query);

static inline uint64_t diff_distance(uint64_t a, uint64_t b) {
    return MAX(a, b) - MIN(a, b);
}
