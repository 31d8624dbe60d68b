#include "runtimes/hotspot/loop_end.h"

#include "base/cursor.h"

/* test [rip + disp32], eax, or test [reg], eax */
static size_t poll_size(const uint8_t *text) {
    size_t prefix = text[0] == 0x41;
    if (text[prefix] != 0x85)
        return 0;
    return prefix + (text[prefix + 1] == 0x05 ? 6 : 2);
}

/* The size of the jump at `at`, if there is one that leads to before `text`. */
static size_t jump_back_size(const uint8_t *text, size_t at) {
    Cursor cursor = cursor_of(text, LOOP_END_MAX_SIZE);
    cursor_seek(&cursor, at);
    uint8_t opcode = cursor_u8(&cursor);
    int64_t distance = 0;
    if (opcode >> 4 == 0x7 || opcode == 0xeb)
        distance = (cursor_u8(&cursor) ^ 0x80) - 0x80;
    else if (opcode == 0xe9 || (opcode == 0x0f && cursor_u8(&cursor) >> 4 == 0x8))
        distance = (int32_t)cursor_u32(&cursor);
    int64_t target = (int64_t)cursor.offset + distance;
    return target <= 0 && target > -LOOP_MAX_SIZE ? cursor.offset - at : 0;
}

/* What lies between is not decoded. Bytes that only look like a jump misplace a few instructions
 * whose place was a guess anyway. */
size_t loop_end_size(const uint8_t text[static LOOP_END_MAX_SIZE]) {
    for (size_t at = poll_size(text); at > 0 && at < LOOP_END_MAX_SIZE; at++) {
        size_t size = jump_back_size(text, at);
        if (size > 0)
            return at + size;
    }
    return 0;
}
