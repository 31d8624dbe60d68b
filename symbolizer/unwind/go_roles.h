/* What a function of Go's runtime does to the stack that it was called on. */
#pragma once

#include "symbolizer/elf/go_table.h"

typedef enum GoRole {
    GO_PLAIN,
    GO_ENTRY,   /* nothing called it, or it has given up its caller's stack */
    GO_VISITOR, /* runs on another stack, and then returns to its caller's */
    GO_SIGNAL_RETURN,
    GO_GROWTH,
    GO_SCHEDULER, /* changes the thread's goroutine, so the one that called is no longer known */
} GoRole;

GoRole go_role_of(const GoFunction *function);
