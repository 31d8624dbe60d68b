/* The parts of the kernel's types that the programs read. The loader finds each field's real
 * offset in the running kernel's BTF, so order and gaps here mean nothing. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define SIGNAL_GROUP_EXIT 0x4

#define KERNEL_TYPE __attribute__((preserve_access_index))

typedef struct {
    int counter;
} KERNEL_TYPE atomic_t;

typedef struct {
    __u32 val;
} KERNEL_TYPE kuid_t;

struct cred {
    kuid_t euid;
} KERNEL_TYPE;

struct ns_common {
    unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
    struct ns_common ns;
} KERNEL_TYPE;

struct upid {
    int nr;
    struct pid_namespace *ns;
} KERNEL_TYPE;

struct pid {
    unsigned int level;
    struct upid numbers[1];
} KERNEL_TYPE;

struct kernfs_node {
    __u64 id;
} KERNEL_TYPE;

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
} KERNEL_TYPE;

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
} KERNEL_TYPE;

struct css_set {
    struct cgroup *dfl_cgrp;
} KERNEL_TYPE;

struct inode {
    unsigned long i_ino;
    __u32 i_generation;
} KERNEL_TYPE;

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
} KERNEL_TYPE;

struct file {
    struct path f_path;
    struct inode *f_inode;
} KERNEL_TYPE;

struct mm_struct {
    struct file *exe_file;
    unsigned long start_code, start_stack, arg_start, arg_end;
} KERNEL_TYPE;

struct list_head {
    struct list_head *next;
} KERNEL_TYPE;

struct sched_entity {
    __u64 sum_exec_runtime, prev_sum_exec_runtime;
} KERNEL_TYPE;

struct signal_struct {
    atomic_t live;
    struct list_head thread_head;
    int group_exit_code;
    unsigned int flags;
    unsigned long maxrss;
    unsigned long long sum_sched_runtime;
    struct mm_struct *oom_mm;
} KERNEL_TYPE;

struct thread_struct {
    unsigned long fsbase;
} KERNEL_TYPE;

struct sched_info {
    unsigned long long run_delay;
} KERNEL_TYPE;

struct task_struct {
    unsigned int __state;
    unsigned int on_cpu;
    struct sched_info sched_info;
    struct bio_list *bio_list;
    void *stack;
    unsigned int flags;
    struct mm_struct *mm;
    struct sched_entity se;
    int exit_code;
    int pid, tgid;
    struct list_head thread_node;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    __u64 start_time, start_boottime;
    unsigned long nvcsw, nivcsw;
    const struct cred *real_cred;
    char comm[16];
    struct signal_struct *signal;
    unsigned long sas_ss_sp, sas_ss_size;
    __u64 self_exec_id;
    struct css_set *cgroups;
    struct thread_struct thread;
} KERNEL_TYPE;

enum bpf_func_id___probed {
    BPF_FUNC_get_current_task_btf___probed,
    BPF_FUNC_task_pt_regs___probed,
};
