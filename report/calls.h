/* One function's callers and callees. A sample counts once for each, however deep it recurses. */
#pragma once

#include "base/buffer.h"
#include "query/profile.h"

/* Which frames count as one function. */
typedef enum CallsIdentity {
    CALLS_BY_NAME,
    CALLS_AS_IN_DIFF, /* by name, with the kernel's apart */
    CALLS_AS_IN_TOP,  /* by module too */
} CallsIdentity;

typedef struct CallsRow {
    const Frame *frame; /* the profile's first of that function */
    uint64_t value;     /* of the samples in which this call occurs */
} CallsRow;

typedef ARRAY(CallsRow) CallsRows;

typedef struct Calls {
    const Frame *frame; /* the first that matched, or NULL if none did */
    size_t name_count;  /* how many different functions matched */
    uint64_t self, total;
    CallsRows callers, callees; /* largest first */
    Profile profile;            /* has the coverage and every frame */
} Calls;

/* Whether `function` is a glob that matches the name, or the name without its file, as "total" is
 * of "total (cart.py)". */
bool calls_name_fits(const char *function, const char *name);

/* `function` is a name. If no frame has it, all that it fits count as one. */
int calls_query(const Query *query, const char *function, Calls *ret, Error *error);
/* Only by name can `function` be a glob. Otherwise its name and module may be as JSON has them. */
int calls_query_frame(const Query *query, const Frame *function, CallsIdentity identity, Calls *ret,
                      Error *error);
void calls_clear(Calls *calls);

/* A text that is the same for the frames of one function. It lasts until `scratch` is used again,
 * and is NULL when out of memory. */
const char *calls_key(const Frame *frame, CallsIdentity identity, Buffer *scratch);
