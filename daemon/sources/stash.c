#include "daemon/sources/stash.h"

typedef struct StashNode {
    uint32_t parent; /* its index plus 1, or 0 */
    uint32_t frame, line;
} StashNode;

/* The values are copies of the keys, in which a store's writer may leave its memos. */
Stash stash_of_none(void) {
    return (Stash){STRING_TABLE(), TABLE_OF(ProcessInfo, ProcessInfo),
                   TABLE_OF(CgroupInfo, CgroupInfo), TABLE_OF(Frame, Frame),
                   TABLE_OF_KEYS(StashNode)};
}

void stash_clear(Stash *stash) {
    Table *tables[] = {&stash->texts, &stash->processes, &stash->cgroups, &stash->frames,
                       &stash->nodes};
    for (size_t i = 0; i < ELEMENTSOF(tables); i++)
        table_clear(tables[i]);
    array_clear(&stash->stack);
    array_clear(&stash->lines);
}

/* Points each of `texts`, which ends with NULL, at the stash's own copy. */
static int own_texts(Stash *stash, const char **const *texts) {
    for (; *texts; texts++) {
        ssize_t index = **texts ? table_intern(&stash->texts, **texts) : 0;
        if (index < 0)
            return -ENOMEM;
        if (**texts)
            **texts = table_key(&stash->texts, index);
    }
    return 0;
}

static ssize_t keep(Stash *stash, Table *table, void *record, const char **const *texts) {
    size_t count = table->count;
    ssize_t index = own_texts(stash, texts) ?: table_intern(table, record);
    if (index == (ssize_t)count)
        memcpy(table_value(table, index), record, table->value_size);
    return index;
}

static ssize_t keep_process(Stash *stash, ProcessInfo process) {
    process.memo = (Memo){0};
    return keep(stash, &stash->processes, &process,
                (const char **[]){&process.name, &process.app, &process.user, &process.executable,
                                  &process.command_line, NULL});
}

static ssize_t keep_cgroup(Stash *stash, CgroupInfo cgroup) {
    cgroup.memo = (Memo){0};
    return keep(stash, &stash->cgroups, &cgroup,
                (const char **[]){&cgroup.path, &cgroup.pod, &cgroup.pod_namespace,
                                  &cgroup.container_name, NULL});
}

static ssize_t keep_frame(Stash *stash, Frame frame) {
    frame.memo = (Memo){0};
    frame.origin = ORIGIN_UNKNOWN;
    return keep(
        stash, &stash->frames, &frame,
        (const char **[]){&frame.name, &frame.module, &frame.build_id, &frame.source_file, NULL});
}

int stash_put(Stash *stash, const Sample *sample, Stashed *ret) {
    ssize_t process = keep_process(stash, *sample->process);
    ssize_t cgroup = keep_cgroup(stash, *sample->cgroup);
    Stashed stashed = {sample->time, sample->value,      sample->thread, process,
                       cgroup,       .tid = sample->tid, sample->cpu};
    if (process < 0 || cgroup < 0 || own_texts(stash, (const char **[]){&stashed.thread, NULL}) ||
        ARRAY_EXTEND(&stash->stack, sample->depth + 1) ||
        ARRAY_EXTEND(&stash->lines, sample->depth + 1))
        return -ENOMEM;
    for (size_t i = 0; i < sample->depth; i++) {
        ssize_t frame = keep_frame(stash, *sample->stack[i]);
        StashNode node = {stashed.node, frame, sample->lines ? sample->lines[i] : 0};
        ssize_t index = frame < 0 ? frame : table_intern(&stash->nodes, &node);
        if (index < 0)
            return -ENOMEM;
        stashed.node = index + 1;
    }
    *ret = stashed;
    return 0;
}

Sample stash_get(Stash *stash, const Stashed *stashed) {
    size_t first = stash->stack.count;
    for (uint32_t id = stashed->node; id != 0;) {
        const StashNode *node = table_key(&stash->nodes, id - 1);
        stash->stack.items[--first] = table_value(&stash->frames, node->frame);
        stash->lines.items[first] = node->line;
        id = node->parent;
    }
    return (Sample){
        .time = stashed->time,
        .value = stashed->value,
        .process = table_value(&stash->processes, stashed->process),
        .cgroup = table_value(&stash->cgroups, stashed->cgroup),
        .tid = stashed->tid,
        .cpu = stashed->cpu,
        .thread = stashed->thread,
        .stack = stash->stack.items + first,
        .lines = stash->lines.items + first,
        .depth = stash->stack.count - first,
    };
}
