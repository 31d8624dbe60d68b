/* The user who ran sudo. Without one, the functions that take an Invoker do nothing. */
#pragma once

#include <sys/types.h>

#include "cli/common/output.h"

typedef struct Invoker {
    bool known;
    uid_t uid;
    gid_t gid;
} Invoker;

Invoker invoker_from_environment(void);
/* For good, with that user's groups and HOME. */
int invoker_become(const Invoker *invoker);
/* Hands over a file that has been written, or warns. */
void invoker_give(const Invoker *invoker, const Output *output);
