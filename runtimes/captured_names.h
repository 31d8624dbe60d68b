/* The frames that captured words stand for, from the names that came with them (walk/capture.h).
 * All processes share them.
 *
 * When they have grown to their limit a new era starts, in which BPF sends every name again. Those
 * of the era before are kept for the samples that are still on their way. */
#pragma once

#include "base/clock.h"
#include "base/table.h"
#include "runtimes/registry.h"
#include "runtimes/splice.h"

typedef struct CapturedNames {
    Table eras[2]; /* a word -> Frame *; the present one first */
    size_t memory, older_memory;
    uint64_t era;
    nsec_t era_began; /* by CLOCK_MONOTONIC, or 0 for the first */
    Frame unknown[RUNTIME_COUNT], coroutine_markers[RUNTIME_COUNT];
} CapturedNames;

CapturedNames captured_names_of_none(void);
void captured_names_clear(CapturedNames *names);

void captured_names_start_era(CapturedNames *names);

/* Without memory the name stays unknown. */
void captured_names_learn(CapturedNames *names, const struct name_record *record);

/* Appends the frames of the captured ones among a user stack's `words`, which last until a name is
 * learnt. Returns how many have no name, or -ENOMEM. */
int captured_names_resolve(CapturedNames *names, const __u64 *words, size_t count,
                           CapturedFrames *frames);
