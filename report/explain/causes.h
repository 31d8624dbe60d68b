/* Groups an inquiry's changes into findings. The change that is likeliest to be a cause leads one,
 * and takes those that it accounts for; the next that is left leads the next. */
#pragma once

#include "report/explain/finding.h"

/* Appends those that touch the inquiry's window. Returns 0 or -ENOMEM. */
int causes_group(Inquiry *inquiry, Findings *findings);
