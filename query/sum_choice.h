/* Finds the sum (store/sum.h) that spares a scan the most files. One serves if the scan wants none
 * of its members, or only their indexes. In place of their samples it serves if the selected events
 * lie wholly in the window, and it keeps apart all that the query does. */
#pragma once

#include "query/scan.h"
#include "store/sum.h"

typedef struct SumChoice {
    Sum sum;
    size_t files; /* that it stands for; 0 if none serves */
    unsigned level;
    bool is_read; /* its own segments are to be visited */
    char *path;
} SumChoice;

/* Among the sums that start at the `file`th of the store. Damaged ones go into the coverage. */
int sum_choose(Scan *scan, bool reads_samples, size_t store, size_t file, SumChoice *ret);
void sum_choice_clear(SumChoice *choice);
