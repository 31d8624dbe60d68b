#include "query/matcher.h"

#include <fnmatch.h>
#include <strings.h>

#include "query/cgroup_path.h"

static int compile_regexes(Matcher *matcher, const Patterns *patterns) {
    ARRAY_FOREACH(pattern, patterns)
        if (regex_init(&matcher->regexes.items[matcher->regexes.count++], *pattern, NULL) < 0)
            return -ENOMEM; /* selection_add() has checked the syntax */
    return 0;
}

int matcher_init(Matcher *matcher, const Selection *selection) {
    *matcher = (Matcher){.selection = selection, .family = family_empty()};
    return ARRAY_RESERVE(&matcher->regexes, selection->match.count + selection->exclude.count)
               ?: compile_regexes(matcher, &selection->match)
               ?: compile_regexes(matcher, &selection->exclude);
}

void matcher_clear(Matcher *matcher) {
    ARRAY_FOREACH(regex, &matcher->regexes)
        regex_clear(regex);
    array_clear(&matcher->regexes);
    family_clear(&matcher->family);
    buffer_clear(&matcher->text);
}

/* Names hold brackets and backslashes of their own, so the plain name is tried first. */
static bool glob_matches(const char *pattern, const char *name) {
    return name && (streq(pattern, name) || (*name && fnmatch(pattern, name, FNM_NOESCAPE) == 0));
}

bool event_matches(const char *pattern, const char *name) {
    if (strcasecmp(pattern, EVENT_WALL) == 0 && (streq(name, "cpu") || streq(name, "off-cpu")))
        return true;
    return fnmatch(pattern, name, FNM_NOESCAPE | FNM_CASEFOLD) == 0 || streq(pattern, name);
}

bool matcher_takes_event(const Matcher *matcher, const char *name) {
    const Patterns *patterns = &matcher->selection->keys[KEY_EVENT];
    ARRAY_FOREACH(pattern, patterns)
        if (event_matches(*pattern, name))
            return true;
    return patterns->count == 0 && event_matches(EVENT_DEFAULT, name);
}

bool matcher_takes_host(const Matcher *matcher, const char *name) {
    const Patterns *patterns = &matcher->selection->keys[KEY_HOST];
    ARRAY_FOREACH(pattern, patterns)
        if (glob_matches(*pattern, name))
            return true;
    return patterns->count == 0;
}

static const char *piece_text(Matcher *matcher, PathPiece piece) {
    matcher->text.bytes.count = 0;
    buffer_append(&matcher->text, piece.text, piece.length);
    return buffer_text(&matcher->text);
}

/* As in journalctl, a slice takes in its units, and a unit those that it has below it. */
static bool unit_matches(Matcher *matcher, const char *pattern, const char *path) {
    for (PathPiece name = {path, 0}; cgroup_path_next_name(&name);) {
        const char *unit = piece_text(matcher, name);
        if (!unit || (cgroup_path_unit(unit).length == 0 && !endswith(unit, ".slice")))
            continue;
        if (endswith(unit, ".slice") == endswith(pattern, ".slice") && glob_matches(pattern, unit))
            return true;
        if (!endswith(unit, ".service"))
            continue;
        PathPiece stem = {name.text, name.length - strlen(".service")};
        if (glob_matches(pattern, piece_text(matcher, stem)))
            return true;
    }
    return false;
}

/* The empty pattern is the root. */
static bool cgroup_matches(const char *pattern, const char *path) {
    return isempty(pattern) || cgroup_path_below(path, pattern) ||
           fnmatch(pattern, path, FNM_NOESCAPE | FNM_LEADING_DIR) == 0;
}

static bool container_matches(Matcher *matcher, const char *pattern, const CgroupInfo *cgroup) {
    const char *id = piece_text(matcher, cgroup_path_container(cgroup->path ?: ""));
    return glob_matches(pattern, cgroup->container_name) ||
           (!isempty(id) && *pattern &&
            (strncasecmp(id, pattern, strlen(pattern)) == 0 || glob_matches(pattern, id)));
}

/* A pod may also be given as NAMESPACE/NAME. */
static bool pod_matches(Matcher *matcher, const char *pattern, const CgroupInfo *cgroup) {
    const char *slash = strchr(pattern, '/');
    return slash &&
           glob_matches(piece_text(matcher, (PathPiece){pattern, slash - pattern}) ?: "",
                        cgroup->pod_namespace) &&
           glob_matches(slash + 1, cgroup->pod);
}

/* The ways to match other than by the key's own value. */
static bool alias_matches(Matcher *matcher, KeyKind kind, const char *pattern,
                          const Sample *sample) {
    const CgroupInfo *cgroup = sample->cgroup;
    const ProcessInfo *process = sample->process;
    switch (kind) {
    case KEY_UNIT:
        return cgroup && cgroup->path && unit_matches(matcher, pattern, cgroup->path);
    case KEY_CGROUP:
        return cgroup && cgroup->path && cgroup_matches(pattern, cgroup->path);
    case KEY_CONTAINER:
        return cgroup && container_matches(matcher, pattern, cgroup);
    case KEY_POD:
        return cgroup && pod_matches(matcher, pattern, cgroup);
    case KEY_USER:
        return process && *pattern && pattern[strspn(pattern, "0123456789")] == 0 &&
               strtoull(pattern, NULL, 10) == process->uid;
    case KEY_PROCESS: /* the kernel cuts a name at 15 bytes */
        return process && process->name && strlen(process->name) == 15 &&
               startswith(pattern, process->name);
    default:
        return false;
    }
}

static bool takes_key(Matcher *matcher, KeyKind kind, const Sample *sample) {
    const Patterns *patterns = &matcher->selection->keys[kind];
    ARRAY_FOREACH(pattern, patterns) {
        matcher->text.bytes.count = 0;
        key_append_value((Key){.kind = kind}, sample, &matcher->text);
        if (glob_matches(*pattern, buffer_text(&matcher->text)) ||
            alias_matches(matcher, kind, *pattern, sample))
            return true;
    }
    return patterns->count == 0;
}

static bool takes_number(const Matcher *matcher, KeyKind kind, uint32_t number) {
    const Patterns *patterns = &matcher->selection->keys[kind];
    return patterns->count == 0 || patterns_have_number(patterns, number);
}

bool matcher_takes_owner(Matcher *matcher, const Sample *sample) {
    if (!takes_number(matcher, KEY_PID, sample->process ? sample->process->pid : ID_UNKNOWN))
        return false;
    for (KeyKind kind = KEY_HOST; kind <= KEY_PROCESS; kind++)
        if (!takes_key(matcher, kind, sample))
            return false;
    return matcher->selection->descendants.count == 0 ||
           family_has_descendant(&matcher->family, sample->host, sample->process);
}

/* Values of one label mean either, and different labels mean both. */
static bool takes_labels(Matcher *matcher, const Sample *sample) {
    const Patterns *patterns = &matcher->selection->keys[KEY_LABEL];
    ARRAY_FOREACH(wanted, patterns) {
        size_t length = strcspn(*wanted, "=");
        const char *value = "";
        for (size_t i = sample->label_count; i > 0; i--) {
            const Label *label = &sample->labels[i - 1];
            if (strlen(label->key) == length && memcmp(label->key, *wanted, length) == 0)
                value = label->value;
        }
        bool found = false;
        ARRAY_FOREACH(pattern, patterns)
            found |= strncmp(*pattern, *wanted, length + 1) == 0 &&
                     glob_matches(*pattern + length + 1, value);
        if (!found)
            return false;
    }
    return true;
}

bool matcher_takes_details(Matcher *matcher, const Sample *sample) {
    return takes_number(matcher, KEY_TID, sample->process ? sample->tid : ID_UNKNOWN) &&
           takes_key(matcher, KEY_THREAD, sample) && takes_labels(matcher, sample);
}

bool matcher_takes_cpu(const Matcher *matcher, uint32_t cpu) {
    return takes_number(matcher, KEY_CPU, cpu);
}

int matcher_test_name(Matcher *matcher, const char *name, Error *error) {
    const Patterns *match = &matcher->selection->match, *exclude = &matcher->selection->exclude;
    int result = 0;
    for (size_t i = 0; i < matcher->regexes.count; i++) {
        bool is_match = i < match->count;
        int r = regex_search(&matcher->regexes.items[i], name);
        if (r == -ETIME)
            return error_set(error, r,
                             "--%s: '%.200s' takes too long on these names; use fewer or smaller "
                             "counted repeats",
                             is_match ? "match" : "exclude",
                             is_match ? match->items[i] : exclude->items[i - match->count]);
        if (r < 0)
            return r;
        if (r > 0)
            result |= is_match ? NAME_MATCHES : NAME_EXCLUDES;
    }
    for (size_t i = 0; i < matcher->selection->through.count; i++)
        if (streq(name, matcher->selection->through.items[i]))
            result |= NAME_FIRST_THROUGH << i;
    return result;
}
