/* A cause with its effects: one row of `explain`. */
#pragma once

#include "report/explain/change.h"

/* How a change belongs to a finding. Only the first two claim more than that it happened then. */
typedef enum Relation {
    RELATION_NONE,
    RELATION_OWN,    /* it is of the same unit */
    RELATION_VICTIM, /* another waited for what the cause used up */
    RELATION_COINCIDENT,
} Relation;

typedef struct Effect {
    const Change *change;
    Relation relation;
} Effect;

/* The code that accounts for a change. Its texts are the inquiry's. */
typedef struct Culprit {
    const char *event;         /* whose stacks were asked, or NULL */
    const char *function;      /* or NULL if no one function does */
    const char *file, *caller; /* or NULL */
    uint32_t line;
    double share;       /* of the change */
    bool is_everywhere; /* it ran its usual code, only more or less of it */
    /* After a restart: how much longer the function takes beside the others, as a ratio. */
    double slowdown;
    const char *new_build; /* a module, or NULL */
} Culprit;

typedef struct Finding {
    Inquiry *inquiry;
    Change cause;
    ARRAY(Effect) effects; /* most important first */
    Culprit culprit;
    Span compared; /* after a restart: what was held against the baseline */
    double impact;
    /* With several hosts: how many have this finding, and how many run that program and were
     * recording then. */
    size_t hosts, hosts_running;
} Finding;

typedef ARRAY(Finding) Findings;

static inline void findings_clear(Findings *findings) {
    ARRAY_FOREACH(finding, findings)
        array_clear(&finding->effects);
    array_clear(findings);
}
