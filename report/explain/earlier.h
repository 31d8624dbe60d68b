/* Holds the window against the same time of earlier hours and days. A change that was there too is
 * routine. A level that has no edge in sight, but is far from those of earlier days, is a change.
 */
#pragma once

#include "report/explain/change.h"

int earlier_compare(Inquiry *inquiry, Error *error);
