/* A store keeps totals, which must not wrap around. So whatever imports samples adds them up. */
#pragma once

#include "query/query.h"

#define EVENT_SUMS_INIT STRING_TABLE_OF(Amount)

/* Fails with -EOVERFLOW if the sample takes its event beyond what a report can give. */
int event_sums_add(Table *sums, const Sample *sample, Error *error);
