/* Keeps the sum of the daemon's memory under one cap, and says what that has cost.
 *
 * The sum is measured and not added up, so nothing escapes it. Memory grows between two looks, so
 * the cap acts a margin below itself. It first tidies, which loses nothing. Then it gives up the
 * largest holding, and the next largest, until the rest fits. What no holding covers, such as the
 * table of processes, can exceed the cap: that is said too, and recording goes on. */
#pragma once

#include "base/clock.h"
#include "store/writer.h"

#define MEMORY_CAP_MAX_HOLDINGS 8

/* Memory that the daemon can do without, at some price. */
typedef struct Holding {
    const char *name;   /* for its tally */
    const char *remedy; /* completes "the daemon …" */
    nsec_t least_pause; /* between two times that it is given up */
    /* Both NULL for one that shrinks by itself as room runs out. */
    uint64_t (*size)(void *context);
    void (*give_up)(void *context);
} Holding;

typedef struct MemoryCapConfig {
    uint64_t limit;
    StoreWriter *writer;
    const Holding *holdings;
    size_t holding_count;
    void *context;
    uint64_t (*used)(void *context);
    /* What is not in use yet, but will be for work that cannot be put off. */
    uint64_t (*promised)(void *context);
    void (*tidy)(void *context);
} MemoryCapConfig;

typedef struct HoldingState {
    nsec_t given_up_at, logged_at;
    uint64_t times;
} HoldingState;

/* Zeroed but for its config, it is ready. */
typedef struct MemoryCap {
    MemoryCapConfig config;
    HoldingState states[MEMORY_CAP_MAX_HOLDINGS];
    nsec_t next_look_at, rests_until, excess_logged_at;
    uint64_t room;      /* until the margin, at the last look */
    uint64_t most_used; /* of the looks that ended over the limit */
} MemoryCap;

/* Looks and acts, or returns false if the last look was too recent. `now` never goes back. */
bool memory_cap_keep(MemoryCap *cap, nsec_t now);
/* Whether it would act, were it to look now. */
bool memory_cap_is_tight(const MemoryCap *cap);
/* Counts, notes and logs that a holding was given up. */
void memory_cap_report(MemoryCap *cap, size_t index, nsec_t now);
