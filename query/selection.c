#include "query/selection.h"

#include <inttypes.h>
#include <mntent.h>
#include <strings.h>

#include "base/file.h"
#include "base/units.h"
#include "query/cgroup_path.h"
#include "query/regex/program.h"

const char *const selector_names[] = {
    "event",   "host",   "unit",   "cgroup", "container", "pod",   "user",        "app",
    "process", "pid",    "thread", "tid",    "cpu",       "label", "descendants", "match",
    "exclude", "frames", "idle",   "leaf",   "through",   NULL,
};

bool patterns_have_number(const Patterns *patterns, uint32_t number) {
    ARRAY_FOREACH(pattern, patterns)
        if (strtoull(*pattern, NULL, 10) == number)
            return true;
    return false;
}

static Patterns *patterns_of(Selection *selection, const char *selector) {
    Key key = key_from_name(selector);
    if (key.kind != KEY_LABEL || streq(selector, "label"))
        return &selection->keys[key.kind];
    if (streq(selector, "descendants"))
        return &selection->descendants;
    if (streq(selector, "match"))
        return &selection->match;
    if (streq(selector, "through"))
        return &selection->through;
    return streq(selector, "exclude") ? &selection->exclude : NULL;
}

static int patterns_add(Patterns *patterns, const char *value) {
    char *copy = strdup(value);
    if (copy && ARRAY_PUSH(patterns, copy) == 0)
        return 0;
    free(copy);
    return -ENOMEM;
}

void selection_reset(Selection *selection, const char *selector) {
    Patterns *patterns = patterns_of(selection, selector);
    if (streq(selector, "frames"))
        selection->frame_kinds = 0;
    selection->hides_idle &= !streq(selector, "idle");
    selection->ends_at_own &= !streq(selector, "leaf");
    if (!patterns)
        return;
    ARRAY_FOREACH(pattern, patterns)
        free(*pattern);
    array_clear(patterns);
}

void selection_clear(Selection *selection) {
    for (const char *const *name = selector_names; *name; name++)
        selection_reset(selection, *name);
    *selection = SELECTION_ALL;
}

int selection_copy(const Selection *selection, Selection *ret) {
    Selection from = *selection;
    Selection copy = {.since = from.since,
                      .until = from.until,
                      .frame_kinds = from.frame_kinds,
                      .hides_idle = from.hides_idle,
                      .ends_at_own = from.ends_at_own};
    for (const char *const *name = selector_names; *name; name++) {
        const Patterns *patterns = patterns_of(&from, *name);
        for (size_t i = 0; patterns && i < patterns->count; i++)
            if (patterns_add(patterns_of(&copy, *name), patterns->items[i]) < 0) {
                selection_clear(&copy);
                return -ENOMEM;
            }
    }
    *ret = copy;
    return 0;
}

static uint32_t kinds_shown_by(const char *name) {
    uint32_t kinds = strcasecmp(name, "app") == 0 ? FRAMES_APP : 0;
    for (int kind = 0; kind < FRAME_KIND_COUNT; kind++)
        for (size_t i = 0; i < ELEMENTSOF(frame_kinds[kind].selectors); i++)
            if (frame_kinds[kind].selectors[i] &&
                strcasecmp(name, frame_kinds[kind].selectors[i]) == 0)
                kinds |= 1U << kind;
    return kinds;
}

static int add_frame_kind(Selection *selection, const char *name, Error *error) {
    uint32_t kinds = kinds_shown_by(name);
    selection->frame_kinds |= kinds;
    if (kinds)
        return 0;
    CLEANUP(buffer_clear) Buffer known = {0};
    for (int kind = 0; kind < FRAME_KIND_COUNT; kind++) {
        const char *const *selectors = frame_kinds[kind].selectors;
        buffer_printf(&known, ", %s", selectors[1] ?: selectors[0]);
    }
    return error_set(error, -EINVAL, "--frames: '%s' is no kind of frame; use app, java%s", name,
                     buffer_text(&known) ?: "");
}

static int add_list(Selection *selection, const char *selector, const char *value, Error *error) {
    CLEANUP(freep) char *copy = strdup(value);
    if (!copy)
        return error_out_of_memory(error);
    char *rest, *item = strtok_r(copy, ", \t\r\n", &rest);
    int r = item ? 0 : error_set(error, -EINVAL, "--%s: '%s' names nothing", selector, value);
    for (; item && r == 0; item = strtok_r(NULL, ", \t\r\n", &rest)) {
        uint64_t number;
        if (streq(selector, "frames"))
            r = add_frame_kind(selection, item, error);
        else if (!streq(selector, "event") && parse_unsigned(item, ID_UNKNOWN - 1, &number) < 0)
            r = error_set(error, -EINVAL, "--%s: '%s' is not a number", selector, item);
        else if (patterns_add(patterns_of(selection, selector), item) < 0)
            r = error_out_of_memory(error);
    }
    return r;
}

static int check_regex(const char *selector, const char *pattern, Error *error) {
    CLEANUP(regex_program_clear) RegexProgram program;
    Error reason;
    int r = regex_program_compile(&program, pattern, &reason);
    if (r == -EINVAL)
        return error_set(error, r, "--%s: '%.200s' %s", selector, pattern, reason.message);
    return r < 0 ? error_out_of_memory(error) : 0;
}

/* Cgroups may be mounted anywhere. */
static const char *strip_local_mount(const char *path) {
    CLEANUP(fclosep) FILE *mounts = fopen("/proc/self/mounts", "re");
    struct mntent mount;
    char line[4096];
    while (mounts && getmntent_r(mounts, &mount, line, sizeof(line))) {
        const char *rest = cgroup_path_below(path, mount.mnt_dir);
        if (rest && streq(mount.mnt_type, "cgroup2"))
            return rest;
    }
    return cgroup_path_strip_mount(path);
}

/* As "/a/b", and the root as "". */
static int add_cgroup(Patterns *patterns, const char *value) {
    CLEANUP(buffer_clear) Buffer path = {0};
    for (PathPiece name = {strip_local_mount(value), 0}; cgroup_path_next_name(&name);) {
        buffer_u8(&path, '/');
        buffer_append(&path, name.text, name.length);
    }
    return buffer_text(&path) ? patterns_add(patterns, buffer_text(&path)) : -ENOMEM;
}

static int choose(const char *selector, const char *value, const char *yes, const char *no,
                  bool *ret, Error *error) {
    if (strcasecmp(value, yes) != 0 && strcasecmp(value, no) != 0)
        return error_set(error, -EINVAL, "--%s: '%.100s' is neither %s nor %s", selector, value,
                         yes, no);
    *ret = strcasecmp(value, yes) == 0;
    return 0;
}

int selection_add(Selection *selection, const char *selector, const char *value, Error *error) {
    if (streq(selector, "idle"))
        return choose(selector, value, "hide", "show", &selection->hides_idle, error);
    if (streq(selector, "leaf"))
        return choose(selector, value, "own", "any", &selection->ends_at_own, error);
    static const char *const lists[] = {"event", "pid", "tid", "cpu", "descendants", "frames"};
    for (size_t i = 0; i < ELEMENTSOF(lists); i++)
        if (streq(selector, lists[i]))
            return add_list(selection, selector, value, error);

    Patterns *patterns = patterns_of(selection, selector);
    if (!patterns)
        return error_set(error, -ENOENT, "'%s' is no selector", selector);
    if (streq(selector, "label") && (value[0] == '=' || !strchr(value, '=')))
        return error_set(error, -EINVAL, "--label: '%s' is not KEY=VALUE", value);
    if (patterns == &selection->through && patterns->count == SELECTION_MAX_THROUGH)
        return error_set(error, -EINVAL, "--through: at most %d functions can be given",
                         SELECTION_MAX_THROUGH);
    if (patterns == &selection->match || patterns == &selection->exclude) {
        int r = check_regex(selector, value, error);
        if (r < 0)
            return r;
    }
    int r = streq(selector, "cgroup") ? add_cgroup(patterns, value) : patterns_add(patterns, value);
    return r < 0 ? error_out_of_memory(error) : 0;
}

static bool has_keys(const Selection *selection, KeyKind first, KeyKind last) {
    for (KeyKind kind = first; kind <= last; kind++)
        if (selection->keys[kind].count > 0)
            return true;
    return false;
}

bool selection_narrows_cgroups(const Selection *selection) {
    return has_keys(selection, KEY_UNIT, KEY_POD);
}

bool selection_narrows_processes(const Selection *selection) {
    return has_keys(selection, KEY_USER, KEY_PID) || selection->descendants.count > 0;
}

bool selection_narrows_samples(const Selection *selection) {
    return has_keys(selection, KEY_THREAD, KEY_LABEL) || selection_tests_names(selection) ||
           selection->hides_idle;
}
