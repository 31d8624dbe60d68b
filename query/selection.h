/* Which samples a query reads. A repeated selector means either, different ones mean both. */
#pragma once

#include "base/error.h"
#include "query/key.h"

#define TIME_MIN INT64_MIN
#define TIME_MAX INT64_MAX

/* What a selection without events reads. */
#define EVENT_DEFAULT "cpu"
/* Stands for the events "cpu" and "off-cpu" together. */
#define EVENT_WALL "wall"

/* See app_frames.h. */
#define FRAMES_APP (1U << 31)

#define SELECTION_MAX_THROUGH 24

typedef ARRAY(char *) Patterns;

static inline bool pattern_is_glob(const char *pattern) {
    return strpbrk(pattern, "*?[") != NULL;
}

bool patterns_have_number(const Patterns *patterns, uint32_t number);

/* Owns its strings. Start from SELECTION_ALL. */
typedef struct Selection {
    nsec_t since, until;           /* includes `since` and excludes `until` */
    Patterns keys[KEY_KIND_COUNT]; /* names or globs */
    Patterns descendants;
    Patterns match, exclude; /* POSIX extended regular expressions over frame names */
    Patterns through;        /* names of frames, all of which a stack must have */
    uint32_t frame_kinds;    /* bits by FrameKind, and FRAMES_APP; 0 shows all */
    bool hides_idle;         /* the waits of threads that only wait for work */
    bool ends_at_own;        /* each stack, at the program's own innermost function */
} Selection;

#define SELECTION_ALL ((Selection){.since = TIME_MIN, .until = TIME_MAX})

/* Frees the strings and leaves SELECTION_ALL. Fits CLEANUP. */
void selection_clear(Selection *selection);
int selection_copy(const Selection *selection, Selection *ret);

/* As their flags have them: each key's name, "label", "descendants", "match", "exclude",
 * "through", "frames", "idle" and "leaf". Ends with NULL. */
extern const char *const selector_names[];

/* Adds one value as the user wrote it. Events, numbers and frame kinds may be lists with commas.
 * Fails with -ENOENT for an unknown selector, and with -EINVAL, quoting it, for a wrong value. */
int selection_add(Selection *selection, const char *selector, const char *value, Error *error);
/* Forgets one selector's values, so that others can replace them. */
void selection_reset(Selection *selection, const char *selector);

static inline bool selection_tests_names(const Selection *selection) {
    return selection->match.count + selection->exclude.count + selection->through.count > 0;
}

/* Whether it selects by unit, cgroup, container or pod. */
bool selection_narrows_cgroups(const Selection *selection);
/* By user, app, process, pid or descent. */
bool selection_narrows_processes(const Selection *selection);
/* By what only a sample has: its thread, CPU, labels or stack. */
bool selection_narrows_samples(const Selection *selection);
