#include "symbolizer/worker/syscall_filter.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/macro.h"

#ifdef __aarch64__
#define OWN_AUDIT_ARCH AUDIT_ARCH_AARCH64
#else
#define OWN_AUDIT_ARCH AUDIT_ARCH_X86_64
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ON(name, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), RETURN(action)
#define ALLOW(name) ON(name, SECCOMP_RET_ALLOW)
/* Not a kill: C libraries and sanitizers try calls that they can do without. */
#define REFUSAL (SECCOMP_RET_ERRNO | EPERM)

int syscall_filter_install(bool traps_open_calls) {
    uint32_t on_opening = traps_open_calls ? SECCOMP_RET_TRAP : REFUSAL;
    struct sock_filter filter[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_AUDIT_ARCH, 1, 0),
        RETURN(SECCOMP_RET_KILL_PROCESS),
        LOAD(nr),
        ALLOW(write),
        ALLOW(lseek),
        ALLOW(close),
        ALLOW(sendmsg),
        ALLOW(recvmsg),
        ALLOW(brk),
        ALLOW(mmap),
        ALLOW(mremap),
        ALLOW(munmap),
        ALLOW(madvise),
        ALLOW(mprotect),
        ALLOW(getrandom),
        ALLOW(clock_gettime),
        ALLOW(sysinfo),     /* for qsort() */
        ALLOW(sigaltstack), /* for AddressSanitizer, at a longjmp() */
        ALLOW(restart_syscall),
        ALLOW(exit_group),
        ALLOW(fstat),
        ALLOW(rt_sigreturn),
        ON(openat, on_opening),
        ON(newfstatat, on_opening),
        ON(fcntl, on_opening),
        RETURN(REFUSAL),
    };
    struct sock_fprog program = {.len = ELEMENTSOF(filter), .filter = filter};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0 ? negative_errno() : 0;
}
