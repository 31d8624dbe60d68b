#include "runtimes/v8/check_jump.h"

/* A check jumps by 32 bits. */
#define JUMP_SIZE 6

bool v8_check_ends_at(Cursor code, size_t end, uint32_t *ret_target) {
    if (end < JUMP_SIZE)
        return false;
    cursor_seek(&code, end - JUMP_SIZE);
    if ((cursor_u16(&code) & 0xf0ff) != 0x800f)
        return false;
    *ret_target = end + cursor_u32(&code);
    return true;
}
