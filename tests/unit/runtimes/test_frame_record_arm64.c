/* The trace reads only bytes, so it is tested on any CPU. The opcodes are the GNU assembler's. */
#ifndef ARCH_ARM64
#define ARCH_ARM64
#endif

#include "base/macro.h"
#include "tests/unit/unit.h"
#include "walk/walk.h"

/* In instructions, with zeros on either side of those of a test. */
#define MEMORY_LENGTH 128
#define CODE_AT 32

typedef struct Walker {
    struct walk walk;
    uint32_t memory[MEMORY_LENGTH];
} Walker;

static struct walk *walk_get(Walker *walker) {
    return &walker->walk;
}

static bool walk_read_memory(Walker *walker, __u64 address, void *out, __u32 size) {
    if (address > sizeof(walker->memory) - size)
        return false;
    memcpy(out, (const uint8_t *)walker->memory + address, size);
    return true;
}

static int walk_read_stack(Walker *walker, __u64 address, __u64 *ret) {
    return WALK_UNREADABLE_STACK;
}

#include "runtimes/frame_record_arm64.h"

/* An instruction, and the state just before it is executed. */
typedef struct Line {
    uint32_t opcode;
    enum record_place place;
    int64_t top;
    bool is_outside;
} Line;

static const struct frame_trace *trace_at(const Line *lines, size_t count, size_t at) {
    static Walker walker;
    walker = (Walker){.walk.position.pc = (CODE_AT + at) * TEXT_SIZE};
    for (size_t i = 0; i < count; i++)
        walker.memory[CODE_AT + i] = lines[i].opcode;
    trace_frame(&walker);
    return frame_trace_of(&walker.walk);
}

static void check(const Line *lines, size_t count, bool keeps_frame_pointer) {
    for (size_t at = 0; at < count; at++) {
        const struct frame_trace *trace = trace_at(lines, count, at);
        assert_int_equal(trace->place, lines[at].place);
        assert_int_equal(trace->top, lines[at].top);
        if (keeps_frame_pointer)
            assert_int_equal(is_outside_frame(trace), lines[at].is_outside);
    }
}

static void test_a_small_frame_with_a_push_around_a_call(void **state) {
    const Line lines[] = {
        {0xf900013f, RECORD_IN_REGISTERS, 0},  /* str xzr, [x9] */
        {0xd100c3ff, RECORD_IN_REGISTERS, 0},  /* sub sp, sp, #48 */
        {0xa9027bfd, RECORD_IN_REGISTERS, 48}, /* stp x29, x30, [sp, #32] */
        {0xa9bf33e8, RECORD_ON_STACK, 48},     /* stp x8, x12, [sp, #-16]! */
        {0x94000010, RECORD_ON_STACK, 64},     /* bl */
        {0xa8c133e8, RECORD_ON_STACK, 64},     /* ldp x8, x12, [sp], #16 */
        {0xa9427bfd, RECORD_ON_STACK, 48},     /* ldp x29, x30, [sp, #32] */
        {0x9100c3ff, RECORD_IN_REGISTERS, 48}, /* add sp, sp, #48 */
        {0x54000048, RECORD_IN_REGISTERS, 0},  /* b.hi */
        {TEXT_RET, RECORD_IN_REGISTERS, 0},    /* ret */
        {0xf900013f, RECORD_UNSEEN, 0},        /* is reached by a jump */
    };
    check(lines, ELEMENTSOF(lines), false);
}

static void test_a_large_frame_with_a_frame_pointer(void **state) {
    const Line lines[] = {
        {0xa9bf7bfd, RECORD_IN_REGISTERS, 0, true}, /* stp x29, x30, [sp, #-16]! */
        {0x910003fd, RECORD_ON_STACK, 16, true},    /* mov x29, sp */
        {0xd11003ff, RECORD_ON_STACK, 16, false},   /* sub sp, sp, #1024 */
        {0x910003bf, RECORD_ON_STACK, 1040, false}, /* mov sp, x29 */
        {0xa8c17bfd, RECORD_ON_STACK, 16, false},   /* ldp x29, x30, [sp], #16 */
        {TEXT_RET, RECORD_IN_REGISTERS, 0, true},
    };
    check(lines, ELEMENTSOF(lines), true);
}

static void test_pushes_without_a_record_are_summed(void **state) {
    const Line lines[] = {
        {0x6dbe27e8}, /* stp d8, d9, [sp, #-32]! */
        {0xadbe07e0}, /* stp q0, q1, [sp, #-64]! */
        {0xf81f0ffe}, /* str x30, [sp, #-16]! */
        {TEXT_RET},
    };
    const struct frame_trace *trace = trace_at(lines, ELEMENTSOF(lines), 3);
    assert_int_equal(trace->place, RECORD_UNSEEN);
    assert_int_equal(trace->pushed, 112);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_small_frame_with_a_push_around_a_call),
        cmocka_unit_test(test_a_large_frame_with_a_frame_pointer),
        cmocka_unit_test(test_pushes_without_a_record_are_summed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
