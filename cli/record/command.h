/* The command that `record` runs: forked first, and held back until the recorder is ready. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "cli/common/invoker.h"

typedef struct Command {
    pid_t pid; /* 0 once it has been waited for */
    int gate;
} Command;

int command_fork(Command *command, char **argv, const Invoker *invoker, Error *error);

/* Lets it exec. Returns 0 once it has, or the negative errno of its failure. */
int command_release(Command *command);

/* Returns true once it has ended, with the status that a shell would give. */
bool command_reap(Command *command, bool wait, int *ret_status);

/* Ends one that was never released, and waits for one that was. Fits CLEANUP. */
void command_clear(Command *command);
