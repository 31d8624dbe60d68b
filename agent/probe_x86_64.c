#include "agent/probe.h"

#define NOP 0x90

/* The kernel passes over a nop, and would run any other instruction with a second trap. */
__asm__(".text\n"
        ".globl retroprof_count_call\n"
        ".protected retroprof_count_call\n"
        ".type retroprof_count_call, @function\n"
        "retroprof_count_call:\n"
        ".cfi_startproc\n"
        "nop\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size retroprof_count_call, . - retroprof_count_call\n");

bool probe_is_set(void) {
    return *(const volatile unsigned char *)retroprof_count_call != NOP;
}
