/* The instruction that a frame is at. The frame itself has it only where something else may look,
 * as at a call. The loop keeps the running frame and its instruction in registers. */
#pragma once

#include "runtimes/php/capture_names.h"

#ifdef ARCH_ARM64
#define PHP_FRAME_REGISTER 27
#define PHP_INSTRUCTION_REGISTER 28
#else
#define PHP_FRAME_REGISTER UNWIND_R14
#define PHP_INSTRUCTION_REGISTER UNWIND_R15
#endif

/* For `frame`, which was read at `address`. Returns 0 in the JIT's code, where neither tells. */
WALK_INLINE __u64 php_instruction_of(struct walk *walk, __u64 address, bool is_innermost) {
    const struct php_capture *php = php_of(walk);
    const struct walk_position *position = &walk->position;
    if (!is_innermost || position->registers[PHP_FRAME_REGISTER] != address)
        return php->frame.instruction;
    __u64 running = position->registers[PHP_INSTRUCTION_REGISTER];
    return position->pc - php->layout.code_start < php->layout.code_size &&
                   (running - php->frame.instruction) % PHP_INSTRUCTION_SIZE == 0
               ? running
               : 0;
}
