/* Joins the two halves of a wakeup sample. The waiter and its waker are named apart, each with its
 * own process, so whichever comes first is kept until the other does. */
#pragma once

#include "daemon/sources/source.h"
#include "daemon/sources/stash.h"

typedef struct Wakeups {
    const SourceConfig *config;
    Table halves; /* by struct wait_key */
    Stash stash;
} Wakeups;

Wakeups wakeups_of_none(const SourceConfig *config);
void wakeups_clear(Wakeups *wakeups);

/* `waiter` is dated at the start of its wait. */
int wakeups_add_waiter(Wakeups *wakeups, const struct wait_detail *wait, Sample waiter);
int wakeups_add_waker(Wakeups *wakeups, struct wait_key woken, Sample waker);
void wakeups_add_unnamed_waker(Wakeups *wakeups, const struct unnamed_waker_record *record);

/* Gives up on the other half of those that have waited too long, or of all. */
void wakeups_expire(Wakeups *wakeups);
void wakeups_finish(Wakeups *wakeups);
