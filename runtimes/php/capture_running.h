/* The instruction that a frame is at. The frame itself has it only where something else may look,
 * as at a call. The loop keeps the running frame in r14 and its instruction in r15. */
#pragma once

#include "runtimes/php/capture_names.h"

/* For `frame`, which was read at `address`. Returns 0 in the JIT's code, where neither tells. */
WALK_INLINE __u64 php_instruction_of(struct walk *walk, __u64 address, bool is_innermost) {
    const struct php_capture *php = php_of(walk);
    const struct walk_position *position = &walk->position;
    if (!is_innermost || position->registers[UNWIND_R14] != address)
        return php->frame.instruction;
    __u64 running = position->registers[UNWIND_R15];
    return position->pc - php->layout.code_start < php->layout.code_size &&
                   (running - php->frame.instruction) % PHP_INSTRUCTION_SIZE == 0
               ? running
               : 0;
}
