/* What marks and the lives of processes tell: OOM kills, boots, crashes, crash loops and restarts.
 */
#pragma once

#include "report/explain/change.h"

/* Adds to the inquiry's changes. Returns 0 or -ENOMEM. */
int lives_find_changes(Inquiry *inquiry);
