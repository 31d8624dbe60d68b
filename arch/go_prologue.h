/* A Go function begins by checking its stack. If that must grow, or the goroutine must yield, the
 * function starts over, so its first instructions can run twice in one call. */
#pragma once

#include "base/cursor.h"

#define GO_PROLOGUE_MAX_SIZE 64

/* Where the code that runs once begins: 0 in a function that is not Go's or has no check. */
size_t go_prologue_size(Cursor code);
