/* The report that shows a finding: as a command, and as a selection for the page. */
#pragma once

#include "report/explain/finding.h"
#include "report/json.h"

typedef struct Evidence {
    const char *verb;
    const char *event; /* or NULL */
    const char *facet;
    Who who;
    Span span, baseline; /* the second may be empty */
} Evidence;

Evidence evidence_of(const Finding *finding);

/* `host` and `stores` may be NULL. */
void evidence_append_command(const Evidence *evidence, const char *host, const Query *stores,
                             Buffer *command);
/* {event, selectors, since, until, base_since, base_until} */
json_t *evidence_json(const Evidence *evidence, const char *host);
