/* Finds out why a selection has no samples, by asking wider questions of the stores. */
#pragma once

#include "report/request.h"

/* Logs `opening` with the reason, what the stores do hold, and what a mistyped name may have meant.
 * `whole` is their coverage without a window. */
void empty_selection_log(const Request *request, const Coverage *whole, const char *opening);
