/* Who a task is, and whether it is ours to look at.
 *
 * - Ids that go to the daemon are those of its pid namespace, and 0 for a task that has none
 *   there. The keys of the scope have those of the initial namespace, which every task has.
 * - A process's key includes its start time, so a pid that is used again is no member.
 * - FIELD() needs a pointer whose type the verifier knows: a program's argument, or what
 *   current_task() gives. An address that has passed through a global function needs
 *   BPF_CORE_READ(). */
#pragma once

#include "bpf/ring.h"

#define PID_NAMESPACE_MAX_DEPTH 32
#define CGROUP_MAX_DEPTH 32

/* The cgroups of SCOPE_CGROUPS, or the processes of SCOPE_PROCESS and SCOPE_COMMAND. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, SCOPE_MAX_CGROUPS);
    __type(key, struct scope_key);
    __type(value, __u8);
} scope_members SEC(".maps");

/* Of some cgroups that were found to be in the scope, each at its id's remainder. */
__u64 known_cgroups[SCOPE_MAX_CGROUPS];

/* From Linux 5.11 the verifier knows the type of every task that a program is given. */
#define TASKS_ARE_TYPED \
    bpf_core_enum_value_exists(enum bpf_func_id___probed, BPF_FUNC_get_current_task_btf___probed)

/* A field of a task, or of what such a field points to; 0 for NULL. Where it can, this is a plain
 * load, which needs no call and waits for memory together with others. Each kernel's verifier has
 * its own list of the pointers that may be NULL, so all are tested. */
#define FIELD(pointer, field)                                                      \
    ({                                                                             \
        __auto_type from_ = (pointer);                                             \
        !TASKS_ARE_TYPED ? BPF_CORE_READ(from_, field) : from_ ? from_->field : 0; \
    })

static __always_inline struct task_struct *current_task(void) {
    return TASKS_ARE_TYPED ? bpf_get_current_task_btf()
                           : (struct task_struct *)bpf_get_current_task();
}

/* A task as a plain address, since global functions take only scalars. */
static __always_inline struct task_struct *plain_task(struct task_struct *typed) {
    struct task_struct *plain = NULL;
    bpf_probe_read_kernel(&plain, sizeof(void *), &typed);
    return plain;
}

static __always_inline struct upid *pid_at_level(struct pid *pid, __u64 level) {
    return (struct upid *)((char *)pid + bpf_core_field_offset(pid->numbers) +
                           level * bpf_core_type_size(struct upid));
}

__noinline int id_in_own_namespace(__u64 task_address) {
    struct task_struct *task = (struct task_struct *)task_address;
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    __u32 innermost = BPF_CORE_READ(pid, level);
    for (__u32 level = 1; level <= PID_NAMESPACE_MAX_DEPTH && level <= innermost; level++) {
        struct upid *upid = pid_at_level(pid, level);
        if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(upid, nr);
    }
    return 0;
}

/* A thread's id in the daemon's namespace, or 0 if it has none there. */
static __always_inline __u32 visible_id(struct task_struct *task) {
    return settings.pid_namespace ? id_in_own_namespace((__u64)plain_task(task)) : FIELD(task, pid);
}

static __always_inline __u32 visible_pid(struct task_struct *task) {
    return settings.pid_namespace ? id_in_own_namespace((__u64)BPF_CORE_READ(task, group_leader))
                                  : FIELD(task, tgid);
}

static __always_inline __u32 innermost_pid(struct task_struct *task) {
    struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    struct upid *upid = pid_at_level(pid, BPF_CORE_READ(pid, level));
    return BPF_CORE_READ(upid, nr);
}

static __always_inline __u64 cgroup_id_of(struct task_struct *task) {
    struct cgroup *cgroup = FIELD(FIELD(task, cgroups), dfl_cgrp);
    return FIELD(FIELD(cgroup, kn), id);
}

static __always_inline struct scope_key process_key(struct task_struct *task) {
    return (struct scope_key){FIELD(task, tgid), FIELD(FIELD(task, group_leader), start_boottime)};
}

__noinline int cgroup_in_scope(__u64 cgroup_address) {
    struct cgroup *cgroup = (struct cgroup *)cgroup_address;
    __u64 own_id = BPF_CORE_READ(cgroup, kn, id);
    for (int depth = 0; depth < CGROUP_MAX_DEPTH && cgroup; depth++) {
        struct scope_key key = {.id = BPF_CORE_READ(cgroup, kn, id)};
        if (bpf_map_lookup_elem(&scope_members, &key)) {
            known_cgroups[own_id % SCOPE_MAX_CGROUPS] = own_id;
            return true;
        }
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return false;
}

/* Every program asks this before it reads anything else of a task. */
static __always_inline bool in_scope(struct task_struct *task) {
    if (settings.scope == SCOPE_MACHINE)
        return true;
    if (settings.scope == SCOPE_CGROUPS) {
        __u64 id = cgroup_id_of(task);
        return (id && known_cgroups[id % SCOPE_MAX_CGROUPS] == id) ||
               cgroup_in_scope((__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp));
    }
    struct scope_key key = process_key(task);
    return bpf_map_lookup_elem(&scope_members, &key) ||
           (settings.scope == SCOPE_PROCESS && visible_pid(task) == settings.root_pid);
}

/* False for a task that the daemon's pid namespace cannot see. */
static __always_inline bool identify(struct task_struct *task, struct task_identity *identity) {
    struct task_struct *leader = FIELD(task, group_leader);
    identity->pid = visible_pid(task);
    identity->tid = visible_id(task);
    identity->start_time = FIELD(leader, start_boottime);
    identity->exec_id = FIELD(task, self_exec_id);
    identity->cgroup_id = cgroup_id_of(task);
    identity->uid = FIELD(FIELD(task, real_cred), euid.val);
    identity->is_kernel_thread = (FIELD(task, flags) & PF_KTHREAD) != 0;
    BPF_CORE_READ_INTO(&identity->process_name, leader, comm);
    BPF_CORE_READ_INTO(&identity->thread_name, task, comm);
    return identity->pid != 0;
}
