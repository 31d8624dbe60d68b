#include "daemon/pipeline/lock_frames.h"

#include "base/macro.h"

/* None of these calls back into its caller's code, and none is on the way to a wait for a
 * condition, so any one in a stack decides. Leading underscores are left out, as C libraries have
 * several names for a function. */
static const char *const prefixes[] = {
    "pthread_mutex_lock",
    "pthread_mutex_timedlock",
    "pthread_mutex_clocklock",
    "pthread_rwlock_",
    "mtx_lock",
    "mtx_timedlock",
    "lll_lock_wait_private", /* glibc's own: malloc, stdio */
    "futex_lock_pi",         /* in the kernel, for a mutex that inherits priority */

    "ObjectMonitor::enter",
    "ObjectMonitor::Enter",
    "ObjectMonitor::reenter",
    "ObjectMonitor::Reenter",
    "ObjectSynchronizer::enter",
    "InterpreterRuntime::monitorenter",
    /* The stubs of compiled code, which have names even where libjvm is stripped. */
    "complete_monitor_locking",
    "C2 Runtime complete_monitor_locking",
    "monitorenter",
    "C1 Runtime monitorenter",

    "java.util.concurrent.locks.ReentrantLock",
    "java.util.concurrent.locks.ReentrantReadWriteLock",
    "java.util.concurrent.locks.StampedLock",
};

/* Rust's standard Mutex and RwLock, whose modules move between releases. */
static const char *const suffixes[] = {
    "Mutex::lock_contended",
    "RwLock::read_contended",
    "RwLock::write_contended",
};

static bool takes_lock(const char *name) {
    name += strspn(name, "_");
    for (size_t i = 0; i < ELEMENTSOF(prefixes); i++)
        if (name[0] == prefixes[i][0] && startswith(name, prefixes[i]))
            return true;
    if (startswith(name, "std::"))
        for (size_t i = 0; i < ELEMENTSOF(suffixes); i++)
            if (endswith(name, suffixes[i]))
                return true;
    return false;
}

bool stack_waits_for_lock(Frame *const *stack, size_t depth) {
    while (depth-- > 0)
        if (stack[depth]->name && takes_lock(stack[depth]->name))
            return true;
    return false;
}
