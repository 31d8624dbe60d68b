/* Gives ids to all that one segment's rows refer to, and writes out what is new. */
#pragma once

#include "base/table.h"
#include "store/rows.h"

typedef struct InternerCounts {
    size_t hosts, events, processes, cgroups, labels, sources, frames, nodes;
} InternerCounts;

/* Records hold pointers into `strings`, so equal records are equal bytes and serve as keys. */
typedef struct Interner {
    uint32_t serial; /* tells this interner's memos from others' */
    Table strings, hosts, events, processes, cgroups, label_sets, sources, frames, nodes;
    ARRAY(Label) labels;
    Buffer label_key;
    size_t text_size;   /* as a reader will hold it */
    size_t string_size; /* of `strings` */
    InternerCounts written;
} Interner;

int interner_init(Interner *interner);
void interner_clear(Interner *interner);

/* How near its nearest limit is. At 100 the segment should end; one more sample still fits. */
unsigned interner_percent_full(const Interner *interner);
/* About how many bytes of it are resident. */
size_t interner_memory(const Interner *interner);

/* Each returns an id or -ENOMEM. Processes and cgroups count from 1, and NULL is 0. */
ssize_t interner_host(Interner *interner, const char *host);
ssize_t interner_process(Interner *interner, ProcessInfo *process);
ssize_t interner_cgroup(Interner *interner, CgroupInfo *cgroup);
ssize_t interner_source(Interner *interner, const Sample *sample, const char *host);
ssize_t interner_frame(Interner *interner, Frame *frame);
ssize_t interner_stack(Interner *interner, Frame *const *stack, const uint32_t *lines,
                       size_t depth);

/* The same for what another interner holds. */
ssize_t interner_copy_source(Interner *interner, const Interner *from, uint32_t source);
ssize_t interner_copy_stack(Interner *interner, const Interner *from, uint32_t node);

static inline const EventType *interner_events(const Interner *interner) {
    return (const void *)interner->events.keys;
}

static inline const Source *interner_sources(const Interner *interner) {
    return (const void *)interner->sources.keys;
}

/* Adds to the batch what is new since the last call. */
int interner_write(Interner *interner, Batch *batch);
/* Makes all of it new again, for a batch that must start a journal. */
void interner_rewind(Interner *interner);
