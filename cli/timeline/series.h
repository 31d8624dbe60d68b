/* Which of a timeline's series get a column, and under what title. */
#pragma once

#include "cli/common/grid.h"
#include "query/timeline.h"

/* The glyph of the series' part of the bar, and its name. */
KeyText series_title(const Terminal *terminal, const Series *series, size_t index,
                     size_t key_count);

/* Keeps those that spiked most and those that are largest, by turns and as many as fit in `room`
 * columns, and sums the others as "[other]". Returns 0 or -ENOMEM. */
int series_keep_notable(Timeline *timeline, const Terminal *terminal, size_t key_count,
                        size_t room);
