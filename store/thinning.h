/* Thins a part's samples to a subset (store/subset.h) of about one in sixteen.
 *
 * A stratum is what one process did in one second, of one event and with the same labels. So those
 * totals stay exact, and what is rare or short keeps more: at least a sample for each second. */
#pragma once

#include "store/subset.h"
#include "store/totals.h"

/* `has_totals` tells by event which rows may be thinned. The same rows give the same result. */
int thinning_apply(const Totals *totals, const bool *has_totals, Rows *rows);
