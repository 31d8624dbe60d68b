/* usage: brief_bpf MILLISECONDS [CGROUP.PROCS]
 * Loads a BPF program named "brief", which is attached to nothing, burns CPU in it and unloads it.
 * It joins the cgroup, if one is given, after the loading. */
#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

enum {
    LENGTH = 4000
};

static int load(void) {
    static struct bpf_insn code[LENGTH];
    code[0] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV, .imm = 1};
    for (int i = 1; i < LENGTH - 4; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL, .imm = 3};
    /* Ends with a call, as the kernel lists a program of several functions in another way. */
    code[LENGTH - 4] =
        (struct bpf_insn){.code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1};
    code[LENGTH - 3] = code[LENGTH - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    code[LENGTH - 2] = code[0];
    static union bpf_attr program = {
        .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = LENGTH, .prog_name = "brief"};
    program.insns = (__u64)code;
    program.license = (__u64) "MIT";
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program));
}

int main(int argc, char **argv) {
    if (argc < 2)
        return 2;
    static char packet[64];
    static union bpf_attr run = {.test = {.data_size_in = sizeof(packet), .repeat = 1000}};
    int fd = load();
    FILE *members = argv[2] ? fopen(argv[2], "w") : NULL;
    if (argv[2] && (!members || fputs("0", members) < 0 || fclose(members) != 0)) {
        perror(argv[2]);
        return 1;
    }
    run.test.prog_fd = fd;
    run.test.data_in = (__u64)packet;
    int64_t end = thread_cpu_microseconds() + NUMBER(argv[1]) * 1000;
    while (thread_cpu_microseconds() < end) {
        run.test.duration = 0;
        if (fd < 0 || syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) < 0) {
            perror("bpf");
            return 1;
        }
    }
    return close(fd);
}
