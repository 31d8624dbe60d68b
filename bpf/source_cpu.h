/* The cpu event: a timer on every CPU samples whatever runs there. */
#pragma once

#include "bpf/sample.h"

SEC("perf_event")
int on_cpu_timer(struct saved_registers *context) {
    struct task_struct *task = current_task();
    bool idle = FIELD(task, pid) == 0;
    if (idle || !in_scope(task))
        return 0;
    int ref = sample_begin(EVENT_CPU);
    if (ref >= 0)
        sample_finish(context, ref, is_in_kernel(context));
    return 0;
}
