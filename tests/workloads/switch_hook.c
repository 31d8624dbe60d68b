/* Attaches a BPF program that does nothing to the scheduler's switches and detaches it, twenty
 * times, and prints the CPU time of one such round in nanoseconds. Then it leaves the program
 * attached until stdin ends. */
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define ROUNDS 20

static int attach(int program) {
    static union bpf_attr request;
    request.raw_tracepoint.name = (uintptr_t) "sched_switch";
    request.raw_tracepoint.prog_fd = program;
    return (int)syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &request, sizeof(request));
}

int main(void) {
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                    {.code = BPF_JMP | BPF_EXIT}};
    static union bpf_attr request = {.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT, .insn_cnt = 2};
    request.insns = (uintptr_t)code;
    request.license = (uintptr_t) "GPL";
    int program = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
    int64_t start = thread_cpu_microseconds();
    for (int i = 0; i < ROUNDS; i++)
        if (close(attach(program)) < 0 || usleep(50000) < 0)
            return 1;
    printf("%ld\n", (thread_cpu_microseconds() - start) * 1000 / ROUNDS);
    int link = attach(program);
    fflush(stdout);
    while (getchar() != EOF)
        ;
    return link < 0;
}
