#include "runtimes/idle.h"

#include "runtimes/origin.h"
#include "runtimes/registry.h"

/* Waits for events, clients, signals and other threads or processes. poll() and select() are also
 * how a client waits for an answer, so only the loops that call them are listed. */
static const char *const idle_kernel_functions[] = {
    "do_epoll_wait",  "inet_csk_accept",
    "unix_accept",    "do_sigtimedwait",
    "sigsuspend",     "signalfd_read",
    "inotify_read",   "n_tty_read",
    "do_wait",        "devkmsg_read",
    "__do_sys_pause", "__x64_sys_pause",
    "io_cqring_wait", NULL,
};
static const char *const idle_native_functions[] = {
    "epoll_wait",  "epoll_pwait",         "pthread_join", "pthread_clockjoin",
    "uv_sem_wait", "apr_proc_mutex_lock", "uv_cond_wait", NULL,
};
static const char *const condition_functions[] = {"pthread_cond_", "cnd_wait", "cnd_timedwait",
                                                  "std::condition_variable::", NULL};
/* PostgreSQL waits for locks in its event loop, and C++ for a future on a condition. */
static const char *const busy_native_functions[] = {
    "ProcSleep",          "SyncRepWaitForLSN", "std::__future_base::",
    "pthread_mutex_lock", "pthread_rwlock_",   NULL};

static unsigned signs_of_native(const char *name) {
    name += strspn(name, "_");
    name = startswith(name, "GI_") ?: name;
    name += strspn(name, "_");
    return (startswith_any(name, idle_native_functions) ? WAIT_FOR_WORK : 0) |
           (startswith_any(name, condition_functions) ? WAIT_ON_CONDITION : 0) |
           (startswith_any(name, busy_native_functions) ? WAIT_FOR_RESULT : 0);
}

static unsigned signs_of_language(const char *name) {
    unsigned signs = WAIT_IN_LANGUAGE;
    FOREACH_RUNTIME(id) {
        const RuntimeOps *ops = runtime_ops[id];
        if (ops->idle_functions && startswith_any(name, ops->idle_functions))
            signs |= WAIT_FOR_WORK;
        if (ops->busy_functions && startswith_any(name, ops->busy_functions))
            signs |= WAIT_FOR_RESULT;
    }
    return signs;
}

static bool is_listed(const char *name, const char *const *names) {
    while (*names && !streq(name, *names))
        names++;
    return *names;
}

unsigned frame_wait_signs(Frame *frame) {
    const char *name = frame->name ?: "";
    if (frame->kind == FRAME_KERNEL)
        return is_listed(name, idle_kernel_functions) ? WAIT_FOR_WORK : 0;
    /* The frames that a marker stands for may be anyone's. */
    if (frame->kind == FRAME_MARKER)
        return WAIT_IN_PROGRAM;
    return (frame->kind == FRAME_NATIVE ? signs_of_native(name) : signs_of_language(name)) |
           (frame_origin(frame) == ORIGIN_RUNTIME ? 0 : WAIT_IN_PROGRAM);
}
