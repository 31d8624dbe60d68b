/* Finds to the second when a change began and ended, which the search knows only to a step. */
#pragma once

#include "report/explain/finding.h"

/* A burst that was shorter than a step gets its true height too. */
int timing_sharpen(Finding *finding, Error *error);
