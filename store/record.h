/* What a store holds, as its writer takes it and its reader gives it back. All pointers are
 * borrowed for one call. Strings may hold any bytes, and are NULL where unknown. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/clock.h"
#include "base/frame.h"

/* Stored on disk: append only. */
typedef enum Shape {
    SHAPE_POINT,    /* the value counts at `time`; a duration is only a latency */
    SHAPE_INTERVAL, /* the value spreads evenly over the duration; a window counts its overlap */
    SHAPE_GAUGE,    /* a level at `time`, never summed over time */
} Shape;

typedef struct EventType {
    const char *name; /* "cpu", "off-cpu", "disk"; a counter is "host.memory.used" and the like */
    const char *unit; /* "nanoseconds", "bytes", "faults", "count" */
    Shape shape;
    nsec_t period; /* between the samples of a timer, else 0 */
} EventType;

#define ID_UNKNOWN UINT32_MAX

/* One program run by one process: an exec or a new name makes another with the same pid and start.
 */
typedef struct ProcessInfo {
    uint32_t pid;
    uint32_t parent_pid, namespace_pid, uid; /* or ID_UNKNOWN */
    nsec_t start_time;                       /* or 0 */
    const char *name;                        /* the kernel's */
    const char *app;                         /* NULL: the name */
    const char *user;
    const char *executable;
    const char *command_line; /* only on request, since it may hold secrets */
    Memo memo;
} ProcessInfo;

/* The unit and the container id follow from the path, so they are not stored. */
typedef struct CgroupInfo {
    const char *path; /* from the hierarchy's root: "/system.slice/shop.service" */
    const char *pod, *pod_namespace, *container_name;
    Memo memo;
} CgroupInfo;

typedef struct Label {
    const char *key, *value;
} Label;

/* A writer refuses a sample with more frames or labels, and cuts a longer string. */
#define STORE_MAX_DEPTH 4096
#define STORE_MAX_LABELS 64
#define STORE_MAX_TEXT 4096
/* Times lie between 1970 and the year 2200. */
#define STORE_MAX_TIME ((nsec_t)7258118400 * NSEC_PER_SEC)

/* Every event, counter reading and mark is one of these. */
typedef struct Sample {
    const EventType *event;
    nsec_t time;
    nsec_t duration; /* from `time` on, or 0 */
    uint64_t value;
    uint64_t count;       /* objects or requests, or 0 */
    const char *host;     /* NULL: the writer's own */
    ProcessInfo *process; /* NULL for what belongs to a cgroup or the host */
    CgroupInfo *cgroup;   /* NULL for what belongs to the host */
    uint32_t tid;
    uint32_t cpu; /* or ID_UNKNOWN */
    const char *thread;
    const Label *labels;
    size_t label_count;
    Frame *const *stack; /* outermost first */
    size_t depth;
    /* Only for a writer, and may be NULL: where not 0, each frame's line in place of its own. */
    const uint32_t *lines;
    uint64_t merged;    /* 0, or how many samples of thinned data this one stands for */
    bool has_fine_time; /* else `time` is kept to the millisecond, which takes less room */
} Sample;

/* Stored on disk: append only. */
typedef enum Ending {
    ENDING_RUNNING, /* still alive at `time` */
    ENDING_EXITED,
    ENDING_KILLED,
    ENDING_UNKNOWN, /* gone, and its exit was missed */
} Ending;

/* A recorder restates the lives of running processes well within this span. */
#define LIFE_RUNNING_SPAN (11 * NSEC_PER_MINUTE)

/* A process's life up to `time`. A later one for the same pid and start supersedes it. */
typedef struct Life {
    ProcessInfo *process;
    CgroupInfo *cgroup;
    nsec_t time;
    Ending ending;
    uint32_t status; /* the exit status or the signal */
    nsec_t cpu_time;
    uint64_t peak_memory;
    uint32_t count;   /* 1, or more where it sums up one app's part in a fork storm */
    const char *host; /* NULL: the writer's own */
} Life;

typedef struct Span {
    nsec_t since, until;
} Span;

typedef struct Tally {
    const char *name;
    uint64_t amount;
} Tally;

typedef struct Note {
    const char *key, *text;
} Note;

/* Stored on disk: append only. Readers pass over kinds that they do not know. */
typedef enum EpisodeKind {
    EPISODE_RECORDING, /* the events in `text`, joined by commas, were on */
    EPISODE_LOSS,      /* `amount` samples were lost */
    EPISODE_TALLY, /* a snapshot's copy of the tally `text` of a segment that began at `since` */
} EpisodeKind;

/* What befell a recording in a span of time. Unlike a tally, it keeps its time when sealed. */
typedef struct Episode {
    uint32_t kind;
    const char *host;
    const char *text;
    nsec_t since, until;
    uint64_t amount;
} Episode;

/* A place between two flushes. It stays valid through sealing and restarts, so it may be saved. */
typedef struct StorePosition {
    uint64_t file;    /* the number in the file's name */
    uint32_t segment; /* within the file */
    uint32_t batch;   /* how many of the segment's batches lie before it */
    nsec_t until;     /* how far the segment's open waits had got */
} StorePosition;
