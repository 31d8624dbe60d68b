/* usage: filtered MILLISECONDS
 * Burns CPU in a seccomp filter, whose machine code has no symbol and lies among BPF programs'. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "workload.h"

/* The longest allowed, to outweigh the system call even where mitigations make that slow. */
enum {
    LENGTH = BPF_MAXINSNS
};

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    /* A filter that reads an argument is run for every call. */
    static struct sock_filter code[LENGTH] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args))};
    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 3);
    code[LENGTH - 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH, code}) < 0) {
        perror("seccomp");
        return 1;
    }
    int64_t end = thread_cpu_microseconds() + NUMBER(argv[1]) * 1000;
    while (thread_cpu_microseconds() < end)
        for (int i = 0; i < 100; i++)
            (void)getppid();
    return 0;
}
