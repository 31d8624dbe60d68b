/* Holds samples and frame names against a selection. */
#pragma once

#include "query/family.h"
#include "query/regex/regex.h"
#include "query/selection.h"

/* What a frame's name says of the stacks that it is on. */
enum {
    NAME_MATCHES = 1 << 0,
    NAME_EXCLUDES = 1 << 1,
    NAME_HIDES_OTHERS = 1 << 2,  /* it stands for frames that were pruned */
    NAME_FIRST_THROUGH = 1 << 3, /* and a further bit for each further name of `through` */
};

typedef struct Matcher {
    const Selection *selection;
    ARRAY(Regex) regexes; /* those of `match`, then those of `exclude` */
    Family family;        /* with `descendants`, it must be settled before a sample is tested */
    Buffer text;
} Matcher;

int matcher_init(Matcher *matcher, const Selection *selection);
void matcher_clear(Matcher *matcher);

/* One value of --event. */
bool event_matches(const char *pattern, const char *name);

bool matcher_takes_event(const Matcher *matcher, const char *name);
bool matcher_takes_host(const Matcher *matcher, const char *name);
/* By its host, cgroup and process. */
bool matcher_takes_owner(Matcher *matcher, const Sample *sample);
/* By its thread and labels. */
bool matcher_takes_details(Matcher *matcher, const Sample *sample);
bool matcher_takes_cpu(const Matcher *matcher, uint32_t cpu);
/* Returns NAME_ bits. A stack's are those of all its frames together. Fails with -ENOMEM, or with
 * -ETIME and a message. */
int matcher_test_name(Matcher *matcher, const char *name, Error *error);

static inline bool matcher_has_all_through(const Matcher *matcher, unsigned names) {
    return names / NAME_FIRST_THROUGH + 1 == 1U << matcher->selection->through.count;
}

static inline bool matcher_takes_stack(const Matcher *matcher, unsigned names) {
    return !(names & NAME_EXCLUDES) && matcher_has_all_through(matcher, names) &&
           (names & NAME_MATCHES || matcher->selection->match.count == 0);
}

/* Whether the frames that were pruned from the stack could have changed that answer. */
static inline bool matcher_doubts_stack(const Matcher *matcher, unsigned names) {
    return names & NAME_HIDES_OTHERS && !(names & NAME_EXCLUDES) &&
           (!matcher_takes_stack(matcher, names) || matcher->selection->exclude.count > 0);
}
