/* One program run by one process. An exec makes another Process, and samples that wait for names
 * keep the old one alive. Only the event loop touches a Process. */
#pragma once

#include "daemon/processes/address_space.h"
#include "daemon/processes/app.h"
#include "daemon/processes/users.h"
#include "store/record.h"
#include "walk/records.h"

typedef enum ScanState {
    SCAN_NOT_NEEDED, /* events have told of every mapping */
    SCAN_NEEDED,
    SCAN_RUNNING, /* `space` holds only what was mapped since the scan began */
} ScanState;

/* What names every process's app and user. */
typedef struct ProcessNaming {
    const AppPolicy *apps;
    Users users;
} ProcessNaming;

/* The monitor's, and carried over an exec. Times are CLOCK_MONOTONIC, or 0 for never. */
typedef struct ProcessWatch {
    nsec_t sampled_at, life_stored_at;
    bool life_ended;
    bool is_large;
    bool was_gone; /* at the last look, with no exit event yet */
} ProcessWatch;

/* Code that was mapped over other code, and until when BPF had the old rules for it. */
typedef struct StaleCode {
    uint64_t start, end;
    nsec_t until;
    /* Where anonymous memory took a file's place, that file. It may only have been moved there. */
    uint64_t inode, origin;
} StaleCode;

typedef struct Process {
    ProcessNaming *naming;
    unsigned references;
    uint32_t recent_tid; /* leads to /proc once the main thread has ended */
    ProcessInfo info;
    char name[COMM_SIZE];
    char *executable, *app, *command_line;
    bool has_arguments; /* else a scan reads them */
    bool is_kernel_thread;
    unsigned likely_runtimes; /* a RUNTIME_BIT for each whose usual file it has mapped */
    uint64_t cgroup_key;
    ProcessWatch watch;

    uint64_t start_ticks, exec_id; /* 0 until a BPF record gives them */
    nsec_t exec_time;              /* CLOCK_MONOTONIC, as the other times; 0 if not seen */
    bool in_exec;                  /* so `exec_id` may still be the old program's */
    nsec_t end_time;               /* of the program, by an exit or an exec; 0 while it runs */
    bool was_replaced;             /* by an exec */

    AddressSpace *space;
    nsec_t scan_time;
    ScanState scan;
    unsigned early_scans; /* how many more may come without the usual pause */
    bool is_published;    /* BPF has its mappings, or may have */
    unsigned dead_ends;   /* walks that ended outside all its mappings */
    StaleCode stale;
    unsigned broken_captures; /* of its interpreter's frames, in a row */
    bool interpreter_is_refused;
    const struct RuntimeTally *runtime_tally; /* the pipeline's; NULL without a known runtime */

    /* The pipeline's, once the process is known to generate code. */
    struct Runtime *runtime;
    void (*runtime_free)(struct Runtime *runtime);
} Process;

Process *process_new(uint32_t pid, ProcessNaming *naming);
Process *process_ref(Process *process);
void process_unref(Process *process);

/* Whether so many walks ended outside its mappings that its stacks must be made that way. */
static inline bool process_has_dead_ends(const Process *process) {
    return process->dead_ends >= 16;
}

static inline FileUser process_file_user(const Process *process) {
    return (FileUser){process->info.uid, process->cgroup_key};
}

/* Whom to charge with a job that can hang on the process. */
JobOwner process_job_owner(const Process *process);

/* Takes over what a record says of the process; its name and user can change at any time. */
void process_describe(Process *process, const struct task_identity *task);
void process_set_start(Process *process, uint64_t start_ticks);
void process_set_parent(Process *process, uint32_t parent_pid, uint32_t namespace_pid);
void process_set_executable(Process *process, const char *path);
/* After the executable. Keeps the app that they tell of, and themselves only on request. */
void process_set_arguments(Process *process, Arguments arguments);
/* A fork: the child runs what its creator does. */
void process_inherit(Process *child, const Process *creator);

/* Adds a mapping to its space, and returns as address_space_map(). */
int process_map(Process *process, const Mapping *mapping);
