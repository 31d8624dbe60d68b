/* The constants that the events of a JFR chunk refer to. Each function returns an id. The JDK's
 * reader keeps constants from chunk to chunk, so no id ever gets a second meaning. */
#pragma once

#include "base/table.h"
#include "formats/jfr/schema.h"
#include "store/record.h"

typedef enum JfrThreadState {
    JFR_ON_CPU = 1,
    JFR_RUNNABLE,
    JFR_SLEEPING,
} JfrThreadState;

typedef struct JfrPool {
    Table ids;      /* by the hash of a constant's fields */
    Buffer entries; /* of this chunk */
    uint64_t last_id;
} JfrPool;

typedef struct JfrConstants {
    JfrPool pools[JFR_TYPE_COUNT];
    Table methods;    /* by kind, module and name */
    Table thread_ids; /* the threads of all chunks */
    Table taken_tids;
    Buffer name;
    bool failed; /* to get memory */
} JfrConstants;

JfrConstants jfr_constants_of_none(void);
void jfr_constants_clear(JfrConstants *constants);

uint64_t jfr_stack_trace(JfrConstants *constants, const Sample *sample);
uint64_t jfr_thread(JfrConstants *constants, const Sample *sample);
/* `name` is as Java's source spells it. */
uint64_t jfr_class(JfrConstants *constants, const char *name);

/* About how many bytes the chunk's constants take. */
size_t jfr_constants_size(const JfrConstants *constants);
/* Appends the pools of the chunk, and starts the next. */
void jfr_constants_finish_chunk(JfrConstants *constants, Buffer *out);
