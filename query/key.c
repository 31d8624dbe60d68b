#include "query/key.h"

#include <inttypes.h>
#include <strings.h>

#include "query/cgroup_path.h"

enum {
    SHORT_CONTAINER_ID = 12
};

static const char *const key_names[KEY_LABEL] = {
    [KEY_EVENT] = "event",
    [KEY_HOST] = "host",
    [KEY_UNIT] = "unit",
    [KEY_CGROUP] = "cgroup",
    [KEY_CONTAINER] = "container",
    [KEY_POD] = "pod",
    [KEY_USER] = "user",
    [KEY_APP] = "app",
    [KEY_PROCESS] = "process",
    [KEY_PID] = "pid",
    [KEY_THREAD] = "thread",
    [KEY_TID] = "tid",
    [KEY_CPU] = "cpu",
};

Key key_from_name(const char *name) {
    for (size_t kind = 0; kind < ELEMENTSOF(key_names); kind++)
        if (strcasecmp(name, key_names[kind]) == 0)
            return (Key){.kind = kind};
    return (Key){KEY_LABEL, startswith(name, "label:") ?: name};
}

const char *key_name(Key key) {
    return key.kind == KEY_LABEL ? key.label : key_names[key.kind];
}

static void append_text(Buffer *text, const char *value) {
    if (value)
        buffer_append_text(text, value);
}

static void append_id(Buffer *text, uint32_t id) {
    if (id != ID_UNKNOWN)
        buffer_printf(text, "%" PRIu32, id);
}

static void append_cgroup_value(KeyKind kind, const CgroupInfo *cgroup, Buffer *text) {
    const char *path = cgroup->path ?: "";
    if (kind == KEY_CGROUP) {
        append_text(text, path);
    } else if (kind == KEY_POD) {
        append_text(text, cgroup->pod);
    } else if (kind == KEY_UNIT) {
        PathPiece unit = cgroup_path_unit(path);
        buffer_append(text, unit.text, unit.length);
    } else if (cgroup->container_name) {
        append_text(text, cgroup->container_name);
    } else {
        PathPiece id = cgroup_path_container(path);
        buffer_append(text, id.text, MIN(id.length, (size_t)SHORT_CONTAINER_ID));
    }
}

static void append_process_value(KeyKind kind, const Sample *sample, Buffer *text) {
    const ProcessInfo *process = sample->process;
    if (kind == KEY_APP)
        append_text(text, process->app ?: process->name);
    else if (kind == KEY_PROCESS)
        append_text(text, process->name);
    else if (kind == KEY_PID)
        append_id(text, process->pid);
    else if (kind == KEY_TID)
        append_id(text, sample->tid);
    else if (process->user)
        append_text(text, process->user);
    else
        append_id(text, process->uid);
}

const char *sample_label(const Sample *sample, const char *key) {
    for (size_t i = 0; i < sample->label_count; i++)
        if (streq(sample->labels[i].key, key))
            return sample->labels[i].value;
    return NULL;
}

void key_append_value(Key key, const Sample *sample, Buffer *text) {
    switch (key.kind) {
    case KEY_EVENT:
        append_text(text, sample->event ? sample->event->name : NULL);
        break;
    case KEY_HOST:
        append_text(text, sample->host);
        break;
    case KEY_UNIT:
    case KEY_CGROUP:
    case KEY_CONTAINER:
    case KEY_POD:
        if (sample->cgroup)
            append_cgroup_value(key.kind, sample->cgroup, text);
        break;
    case KEY_THREAD:
        append_text(text, sample->thread);
        break;
    case KEY_CPU:
        append_id(text, sample->cpu);
        break;
    case KEY_LABEL:
        append_text(text, sample_label(sample, key.label));
        break;
    default:
        if (sample->process)
            append_process_value(key.kind, sample, text);
    }
}
