/* The states of threads as a trace for ui.perfetto.dev. */
#pragma once

#include <stdio.h>

#include "report/thread_states.h"

/* About what Perfetto's page still opens. */
#define PERFETTO_MAX_SPANS 5000000

/* Returns 0 or -ENOMEM, and leaves errors of writing in `file`. */
int perfetto_write(const ThreadStates *states, FILE *file);
