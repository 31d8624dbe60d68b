/* The changes of rates: of each event in each app, in each unit as a whole, and of the program's
 * own functions. It also marks those that recur within the history. */
#pragma once

#include "report/explain/change.h"

/* Adds to the inquiry's changes, and sets its noise factor. Returns 0 or -ENOMEM. */
int rates_find_changes(Inquiry *inquiry);

/* The change of a curve from one rate to another. It has no impact if that does not matter. */
Change rate_change(const CurveKey *key, const char *unit, Span span, double base, double value);
