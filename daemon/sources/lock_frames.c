#include "daemon/sources/lock_frames.h"

#include "runtimes/registry.h"

/* None of these calls back into its caller's code, and none is on the way to a wait for a
 * condition, so any one in a stack decides. Leading underscores are left out, as C libraries have
 * several names for a function. */
static const char *const prefixes[] = {
    "pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_mutex_clocklock", "pthread_rwlock_",
    "mtx_lock",           "mtx_timedlock",           "lll_lock_wait_private", /* glibc's own:
                                                                                 malloc, stdio */
    "futex_lock_pi", /* in the kernel, for a mutex that inherits priority */
};

/* Rust's standard Mutex and RwLock, whose modules move between releases. The legacy mangling gives
 * std::…::Mutex::lock_contended, and v0 gives <std::…::Mutex>::lock_contended. */
static const struct {
    const char *type, *method;
} rust_methods[] = {
    {"Mutex", "::lock_contended"},
    {"RwLock", "::read_contended"},
    {"RwLock", "::write_contended"},
};

static bool takes_rust_lock(const char *name) {
    if (!startswith(name + (name[0] == '<'), "std::"))
        return false;
    for (size_t i = 0; i < ELEMENTSOF(rust_methods); i++)
        if (endswith(name, rust_methods[i].method) && strstr(name, rust_methods[i].type))
            return true;
    return false;
}

static bool takes_lock(const char *name) {
    name += strspn(name, "_");
    for (size_t i = 0; i < ELEMENTSOF(prefixes); i++)
        if (name[0] == prefixes[i][0] && startswith(name, prefixes[i]))
            return true;
    return takes_rust_lock(name);
}

static bool runtime_takes_lock(Frame *const *stack, size_t at) {
    FOREACH_RUNTIME(id)
        if (runtime_ops[id]->takes_lock && runtime_ops[id]->takes_lock(stack, at))
            return true;
    return false;
}

bool stack_waits_for_lock(Frame *const *stack, size_t depth) {
    while (depth-- > 0)
        if (stack[depth]->name &&
            (takes_lock(stack[depth]->name) || runtime_takes_lock(stack, depth)))
            return true;
    return false;
}

static bool has_time_limit(const char *name) {
    name += strspn(name, "_");
    if (startswith(name, "pthread_") || startswith(name, "mtx_"))
        return !strstr(name, "_cond_") && (strstr(name, "_timed") || strstr(name, "_clock"));
    return startswith(name, "java.util.concurrent.locks.") && strstr(name, ".try");
}

bool stack_may_give_up_lock(Frame *const *stack, size_t depth) {
    while (depth-- > 0)
        if (stack[depth]->name && has_time_limit(stack[depth]->name))
            return true;
    return false;
}
