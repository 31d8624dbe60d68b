#include "agent/probe.h"

#define NOP 0xd503201f

/* Newer kernels pass over a nop, and would run any other instruction with a second trap. */
__asm__(".text\n"
        ".balign 4\n"
        ".globl retroprof_count_call\n"
        ".protected retroprof_count_call\n"
        ".type retroprof_count_call, %function\n"
        "retroprof_count_call:\n"
        ".cfi_startproc\n"
        "nop\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size retroprof_count_call, . - retroprof_count_call\n");

bool probe_is_set(void) {
    return *(const volatile uint32_t *)retroprof_count_call != NOP;
}
