/* Recognises the jump by which a failed check leaves optimised code. Each CPU has its own. */
#pragma once

#include "base/cursor.h"

/* Whether a conditional jump ends at `end` in `code`. `ret_target` is an offset there too. */
bool v8_check_ends_at(Cursor code, size_t end, uint32_t *ret_target);
