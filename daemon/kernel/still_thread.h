/* Reads the memory of a thread that was found off its CPU. Nothing holds the thread there, so the
 * kernel is asked before and after, and a reading counts only if the thread has not run in between.
 */
#pragma once

#include "bpf/source_records.h"
#include "daemon/kernel/programs.h"

/* What may stand in for the wait that was found, once the thread has moved on. */
typedef enum StandIn {
    STAND_IN_NONE,
    STAND_IN_SAME_CALL,  /* a later wait with the same instruction and stack pointers */
    STAND_IN_SAME_STATE, /* any later one that is also blocked, or also for a CPU */
} StandIn;

typedef struct StillThread {
    const Programs *programs;
    struct thread_handle handle;
    struct thread_stop stop;
    StandIn stand_in;
} StillThread;

/* For a job. Calls `read`, perhaps several times, with `stop` up to date. Returns whether the last
 * reading is good. */
bool still_thread_read(StillThread *thread, void (*read)(void *context), void *context);

static inline bool thread_stops_in_same_call(const struct thread_stop *a,
                                             const struct thread_stop *b) {
    return a->position.pc == b->position.pc &&
           a->position.registers[UNWIND_SP] == b->position.registers[UNWIND_SP];
}
