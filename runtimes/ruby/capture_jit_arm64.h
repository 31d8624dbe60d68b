/* Only the YJIT of Ruby 3.1 links a frame before it fills it in, and that makes no arm64 code. */
#pragma once

#include "runtimes/ruby/capture_state.h"

WALK_INLINE bool ruby_jit_is_filling_frame(walk_ref ref) {
    return false;
}
