/* Memory that grew and stayed. */
#pragma once

#include "report/explain/change.h"

/* Adds to the inquiry's changes. */
int gauges_find_growth(Inquiry *inquiry, Error *error);
