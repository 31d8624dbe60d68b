/* From one of V8's frames to its caller's.
 *
 * V8's code is generated, or is one of the builtins in its file, which include the interpreter.
 * All of it keeps frame pointers, so only the innermost frame is hard: its code may have no frame,
 * or not yet or no longer, and then the frame pointer is its caller's. */
#pragma once

#ifdef ARCH_ARM64
#include "runtimes/v8/walk_step_arm64.h"
#else
#include "runtimes/v8/walk_step_x86_64.h"
#endif

WALK_INLINE int v8_step_in_code(walk_ref ref, struct walk *walk) {
    if (walk->code.kind == CODE_RUNTIME)
        return v8_step_builtin(ref);
    if (walk->position.interrupted)
        return v8_step_interrupted_generated(ref);
    /* Code that is not V8's may have no frame there. It is pushed as unreadable. */
    v8_of(walk)->found = (struct v8_identity){.kind = V8_UNREADABLE};
    (void)v8_identify_frame(ref, walk->position.registers[UNWIND_FP]);
    WALK_TRY(v8_push_generated(ref, walk));
    return v8_leave_frame(ref);
}
