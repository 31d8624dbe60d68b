#include "cli/record/hold.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/message.h"
#include "base/privileges.h"

/* After so many system calls that work and map no code, the loader has finished. */
#define LOADER_CALLS 64
/* A wrapper such as env(1) runs the real program within this many. */
#define SECONDS_TO_FOLLOW 2
#define SYSCALL_STOP (SIGTRAP | 0x80)

#define POLL_INTERVAL (2 * NSEC_PER_MSEC)
#define MAX_HOLD NSEC_PER_MINUTE

typedef struct Tracer {
    pid_t command;
    int socket;
    unsigned calls_left;
    bool maps_code; /* in the call that is under way */
} Tracer;

static void await_probes(Tracer *tracer) {
    char word = 0;
    alarm(0);
    if (message_send(tracer->socket, &word, sizeof(word), NULL, 0) < 0 ||
        message_receive(tracer->socket, &word, sizeof(word), NULL, 0) < 0)
        _exit(EXIT_SUCCESS);
    alarm(SECONDS_TO_FOLLOW);
    tracer->calls_left = LOADER_CALLS;
}

static void follow_call(Tracer *tracer) {
    struct __ptrace_syscall_info call = {0};
    (void)ptrace(PTRACE_GET_SYSCALL_INFO, tracer->command, sizeof(call), &call);
    if (call.op == PTRACE_SYSCALL_INFO_ENTRY)
        tracer->maps_code = call.entry.nr == SYS_mmap && call.entry.args[2] & PROT_EXEC &&
                            !(call.entry.args[3] & MAP_ANONYMOUS);
    else if (call.op == PTRACE_SYSCALL_INFO_EXIT && !call.exit.is_error && tracer->maps_code)
        await_probes(tracer);
    else if (call.op == PTRACE_SYSCALL_INFO_EXIT && !call.exit.is_error)
        tracer->calls_left -= tracer->calls_left > 0;
}

/* A stop is only looked at and not taken, so its signal is delivered also if we end meanwhile. */
_Noreturn static void trace(Tracer tracer) {
    sigset_t none;
    sigemptyset(&none);
    (void)signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_NAME, "retroprof-hold");
    privileges_keep_descriptors(&tracer.socket, 1);
    long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
    int r = ptrace(PTRACE_SEIZE, tracer.command, 0, options) < 0 ? negative_errno() : 0;
    (void)privileges_keep_only(CAPABILITY(CAP_SYS_PTRACE));
    (void)message_send(tracer.socket, &r, sizeof(r), NULL, 0);

    for (siginfo_t stop; r >= 0 &&
                         waitid(P_PID, tracer.command, &stop, WEXITED | WNOWAIT | __WALL) == 0 &&
                         stop.si_code == CLD_TRAPPED && stop.si_status >> 8 != PTRACE_EVENT_STOP;) {
        long signal_to_pass = 0;
        if (stop.si_status >> 8 == PTRACE_EVENT_EXEC)
            await_probes(&tracer);
        else if (stop.si_status == SYSCALL_STOP)
            follow_call(&tracer);
        else
            signal_to_pass = stop.si_status;
        r = (int)ptrace(tracer.calls_left ? PTRACE_SYSCALL : PTRACE_CONT, tracer.command, 0,
                        signal_to_pass);
    }
    _exit(EXIT_SUCCESS);
}

int hold_start(Hold *hold, pid_t command, Error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, negative_errno(), "cannot start the command: %m");
    CLEANUP(closep) int ours = ends[0];
    pid_t helper = fork();
    if (helper == 0)
        trace((Tracer){command, ends[1]});
    int r = helper < 0 ? negative_errno() : 0;
    close(ends[1]);
    if (r < 0)
        return error_set(error, r, "cannot start the command: %m");
    *hold = (Hold){helper, command, TAKE_FD(ours)};
    if (message_receive(hold->socket, &r, sizeof(r), NULL, 0) >= 0 && r < 0)
        log_warning_errno(r, "cannot hold the command until its probes are set (%m), so its first "
                             "calls will be missing");
    return 0;
}

static int look_again(sd_event_source *timer) {
    int r = sd_event_source_set_time_relative(timer, POLL_INTERVAL / NSEC_PER_USEC);
    return r < 0 ? r : sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static int on_timer(sd_event_source *timer, uint64_t microseconds, void *context) {
    Hold *hold = context;
    if (!recorder_has_probed(hold->recorder, hold->command, hold->asked_at) &&
        clock_now(CLOCK_MONOTONIC) - hold->asked_at < MAX_HOLD)
        return look_again(timer);
    (void)message_send(hold->socket, "", 1, NULL, 0);
    return 0;
}

static int on_request(sd_event_source *requests, int socket, uint32_t events, void *context) {
    Hold *hold = context;
    char word;
    if (message_receive(socket, &word, sizeof(word), NULL, 0) < 0)
        return sd_event_source_set_enabled(requests, SD_EVENT_OFF);
    hold->asked_at = clock_now(CLOCK_MONOTONIC);
    return look_again(hold->timer);
}

int hold_serve(Hold *hold, sd_event *loop, Recorder *recorder) {
    if (!hold->helper)
        return 0;
    hold->recorder = recorder;
    int r = sd_event_add_time(loop, &hold->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_timer, hold);
    return r < 0 ? r
                 : sd_event_add_io(loop, &hold->requests, hold->socket, EPOLLIN, on_request, hold);
}

void hold_clear(Hold *hold) {
    if (!hold->helper)
        return;
    sd_event_source_disable_unref(hold->requests);
    sd_event_source_disable_unref(hold->timer);
    close(hold->socket);
    kill(hold->helper, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(hold->helper, NULL, 0));
    *hold = (Hold){0};
}
