#include "runtimes/php/loop_frame.h"

#define MAX_INSTRUCTIONS_TO_FIRST_HANDLER 64

/* Only a loop that keeps a frame pointer is known, as compilers make it by default. A prologue sets
 * that when sp is at its lowest, unless the frame is far larger than this one. */
bool php_measure_loop_frame(Cursor code, uint64_t address, struct php_loop_frame *ret) {
    struct php_loop_frame frame = {0};
    for (int count = 1; count <= MAX_INSTRUCTIONS_TO_FIRST_HANDLER; count++) {
        uint32_t instruction = cursor_u32(&code);
        if (code.failed || (instruction & 0xfffff000) == 0xd65f0000) /* ret */
            return false;
        if ((instruction & 0xffc003ff) == 0x910003fd) { /* add x29, sp, #n */
            frame.has_frame_pointer = true;
            frame.size = (instruction >> 10 & 0xfff) + sizeof(uint64_t);
        }
        if ((instruction & 0xfffffc1f) == 0xd61f0000 && frame.has_frame_pointer) { /* br */
            frame.body = address + count * sizeof(instruction);
            *ret = frame;
            return true;
        }
    }
    return false;
}
