/* Captures an interpreter's frames from outside, as BPF does from within (walk/capture.h). The
 * result is right only for a thread that stands still meanwhile. */
#pragma once

#include "base/units.h"
#include "runtimes/runtime.h"

/* The bytes that one capture may read: enough to search all the threads that it does, and then for
 * the deepest stack. */
#define REMOTE_CAPTURE_ALLOWANCE (4 * MIB)

typedef struct RemoteCapture {
    /* The caller fills these in. */
    uint32_t pid, tid;
    uint64_t thread_pointer, seed;

    enum capture_status status;
    ARRAY(__u64) words;
    ARRAY(struct name_record) names;
} RemoteCapture;

/* `instance` is that of runtime `id`, or of the stepper whose guest that is.
 * Returns 0 or -ENOMEM. */
int remote_capture_run(RemoteCapture *capture, unsigned id, const Instance *instance);
void remote_capture_clear(RemoteCapture *capture);
