/* The functions whose calls are to be counted, and what has been found of them. */
#pragma once

#include "base/suggest.h"
#include "daemon/sources/probes.h"

#define CALL_PREFIX "call:"

typedef struct CallTarget {
    char *text;           /* as it was given */
    char *library;        /* or NULL */
    const char *function; /* a name or a glob */
    size_t matches;
    NearNames near;
    Error obstacle;            /* why a function of that name cannot be counted, or empty */
    bool is_partial;           /* so any matches are not all of it */
    bool has_entry, has_piece; /* in the file at hand */
} CallTarget;

typedef struct CallTargets {
    CallTarget *items;
    size_t count, capacity;
} CallTargets;

/* Takes "function" or "LIBRARY:function". */
int call_targets_add(CallTargets *targets, const char *text, size_t length, Error *error);
void call_targets_clear(CallTargets *targets);

/* As ProbePlan's find_sites(). It also finds the agent's function in its library. */
const char *call_targets_find_sites(CallTargets *targets, const char *module, const Index *index,
                                    ProbeSites *sites);
