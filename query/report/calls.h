/* One function's callers and callees. A sample counts once for each, however deep it recurses. */
#pragma once

#include "query/profile.h"

typedef struct CallsRow {
    const Frame *frame; /* the profile's first of that name */
    uint64_t value;     /* of the samples in which this call occurs */
} CallsRow;

typedef ARRAY(CallsRow) CallsRows;

typedef struct Calls {
    const Frame *frame; /* the first that matched, or NULL if none did */
    size_t name_count;  /* how many different names matched */
    uint64_t self, total;
    CallsRows callers, callees; /* largest first */
    Profile profile;            /* has the coverage and every frame */
} Calls;

/* `function` is a name, or if no frame has that name a glob, whose matches count as one. */
int calls_query(const Query *query, const char *function, Calls *ret, Error *error);
void calls_clear(Calls *calls);
