/* The cpu event: a timer on every CPU samples whatever runs there. */
#pragma once

#include "bpf/sample.h"

SEC("perf_event")
int on_cpu_timer(struct saved_registers *context) {
    bool idle = (__u32)bpf_get_current_pid_tgid() == 0;
    if (idle || !in_scope((struct task_struct *)bpf_get_current_task()))
        return 0;
    int ref = sample_begin(EVENT_CPU);
    if (ref >= 0)
        sample_finish(context, ref, is_in_kernel(context));
    return 0;
}
