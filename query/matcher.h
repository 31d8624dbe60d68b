/* Holds samples and frame names against a selection. */
#pragma once

#include <regex.h>

#include "base/table.h"
#include "query/selection.h"

/* What a frame's name says of the stacks that it is on. */
enum {
    NAME_MATCHES = 1 << 0,
    NAME_EXCLUDES = 1 << 1,
};

typedef struct Relative Relative;

typedef struct Matcher {
    const Selection *selection;
    ARRAY(regex_t) regexes; /* those of `match`, then those of `exclude` */
    Table family;           /* for `descendants`: every process that was met */
    ARRAY(Relative) relatives;
    Table hosts;
    Buffer text;
} Matcher;

int matcher_init(Matcher *matcher, const Selection *selection);
void matcher_clear(Matcher *matcher);

/* With `descendants`, all processes must be met and settled before any is tested. */
int matcher_meet_process(Matcher *matcher, const char *host, const ProcessInfo *process);
int matcher_settle_family(Matcher *matcher);

bool matcher_takes_event(const Matcher *matcher, const char *name);
/* By its host, cgroup and process. */
bool matcher_takes_owner(Matcher *matcher, const Sample *sample);
/* By its thread and labels. */
bool matcher_takes_details(Matcher *matcher, const Sample *sample);
bool matcher_takes_cpu(const Matcher *matcher, uint32_t cpu);
unsigned matcher_test_name(const Matcher *matcher, const char *name);

static inline bool matcher_takes_stack(const Matcher *matcher, unsigned names) {
    return !(names & NAME_EXCLUDES) &&
           (names & NAME_MATCHES || matcher->selection->match.count == 0);
}
