#include "symbolizer/worker/open_calls.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "base/message.h"

/* Where a system call has its arguments and its result. */
#ifdef __aarch64__
#define REGISTERS(context) ((greg_t *)(context)->uc_mcontext.regs)
enum {
    FIRST,
    SECOND,
    THIRD,
    FOURTH,
    RESULT = FIRST
};
#else
#define REGISTERS(context) ((context)->uc_mcontext.gregs)
enum {
    FIRST = REG_RDI,
    SECOND = REG_RSI,
    THIRD = REG_RDX,
    FOURTH = REG_R10,
    RESULT = REG_RAX
};
#endif

static int worker_socket;

static int ask_worker(const char *path) {
    OpenRequest request = {0};
    int fd = -1;
    memcpy(request.path, path, strnlen(path, sizeof(request.path) - 1));
    if (message_send(worker_socket, &request, sizeof(request), NULL, 0) < 0 ||
        message_receive(worker_socket, &(char){0}, 1, &fd, 1) < 0 || fd < 0)
        return -ENOENT;
    return fd;
}

/* libelf checks a descriptor with fcntl() and fstat(). The C library makes the second a call that
 * could also take a path, which a filter cannot tell. */
static long serve(int call, const greg_t *registers) {
    if (call == SYS_openat)
        return ask_worker((const char *)registers[SECOND]);
    if (call == SYS_fcntl)
        return registers[SECOND] == F_GETFD ? 0 : -EPERM;
    return registers[FOURTH] & AT_EMPTY_PATH &&
                   syscall(SYS_fstat, registers[FIRST], registers[THIRD]) == 0
               ? 0
               : -EPERM;
}

static void on_trap(int signal, siginfo_t *info, void *context) {
    greg_t *registers = REGISTERS((ucontext_t *)context);
    int saved_errno = errno;
    registers[RESULT] = serve(info->si_syscall, registers);
    errno = saved_errno;
}

int open_calls_forward(int socket) {
    worker_socket = socket;
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    return sigaction(SIGSYS, &action, NULL) < 0 ? negative_errno() : 0;
}
