/* How large a difference chance alone can give. `explain` and `diff` share this. */
#pragma once

#include "base/macro.h"

/* How many standard deviations none of so many comparisons exceeds, in 99 reports of 100. */
double noise_factor(double comparisons);

/* The standard deviation of differences whose mean is 0, such that a fifth of them may be no noise
 * at all. It errs high by what so many independent ones leave in doubt. Spoils the values. */
double noise_spread(double *differences, size_t count, double independent);
