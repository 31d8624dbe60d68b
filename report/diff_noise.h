/* How far chance alone could move the rows of a diff: by sampling, by the selection's own ups and
 * downs around each side, and with the number of rows allowed for. */
#pragma once

#include "report/diff.h"

/* Sets each row's `noise`. `query` is the one that the diff was made with. */
int diff_find_noise(Diff *diff, const Query *query, Error *error);
