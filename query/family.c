#include "query/family.h"

/* Also ends a cycle in a crafted store. */
#define MAX_GENERATIONS 1024

typedef struct Identity {
    uint32_t host, pid;
    nsec_t start_time;
} Identity;

typedef struct Kinship {
    uint32_t parent_pid;
    bool is_descendant;
} Kinship;

typedef struct Relative {
    Identity identity;
    Kinship *kinship;
} Relative;

/* In the order of their identities. */
typedef ARRAY(Relative) Relatives;

Family family_empty(void) {
    return (Family){STRING_TABLE(), TABLE_OF(Identity, Kinship)};
}

void family_clear(Family *family) {
    table_clear(&family->hosts);
    table_clear(&family->processes);
}

int family_add(Family *family, const char *host, const ProcessInfo *process) {
    ssize_t host_id = table_intern(&family->hosts, host);
    if (host_id < 0)
        return -ENOMEM;
    size_t known = family->processes.count;
    Kinship *kinship =
        table_ensure(&family->processes, &(Identity){host_id, process->pid, process->start_time});
    if (!kinship)
        return -ENOMEM;
    /* The first parent counts: an orphan's later one only adopted it. */
    if (family->processes.count > known || kinship->parent_pid == ID_UNKNOWN)
        kinship->parent_pid = process->parent_pid;
    return 0;
}

static int compare_identities(const void *left, const void *right) {
    const Identity *a = left, *b = right;
    int order = COMPARE(a->host, b->host) ?: COMPARE(a->pid, b->pid);
    return order ?: COMPARE(a->start_time, b->start_time);
}

/* Pids are reused: the parent is the last with its pid that started no later than the child. */
static const Relative *find_parent(const Relatives *relatives, const Relative *child) {
    Identity wanted = {child->identity.host, child->kinship->parent_pid,
                       child->identity.start_time ?: TIME_MAX};
    size_t earlier =
        COUNT_LEADING(i, relatives->count, compare_identities(&relatives->items[i], &wanted) <= 0);
    if (earlier == 0)
        return NULL;
    const Relative *last = &relatives->items[earlier - 1];
    return last->identity.host == wanted.host && last->identity.pid == wanted.pid ? last : NULL;
}

static bool descends(const Relatives *relatives, const Relative *relative, const Patterns *roots) {
    if (patterns_have_number(roots, relative->identity.pid))
        return true;
    for (unsigned i = 0; relative && i < MAX_GENERATIONS; i++) {
        const Kinship *kinship = relative->kinship;
        if (kinship->is_descendant || patterns_have_number(roots, kinship->parent_pid))
            return true;
        relative = find_parent(relatives, relative);
    }
    return false;
}

int family_settle(Family *family, const Patterns *roots) {
    CLEANUP(array_clear) Relatives relatives = {0};
    for (size_t i = 0; i < family->processes.count; i++) {
        const Identity *identity = table_key(&family->processes, i);
        if (ARRAY_PUSH(&relatives, (Relative){*identity, table_value(&family->processes, i)}) < 0)
            return -ENOMEM;
    }
    ARRAY_SORT(&relatives, compare_identities);
    ARRAY_FOREACH(relative, &relatives)
        relative->kinship->is_descendant = descends(&relatives, relative, roots);
    return 0;
}

bool family_has_descendant(const Family *family, const char *host, const ProcessInfo *process) {
    ssize_t host_id = table_find(&family->hosts, host);
    if (!process || host_id < 0)
        return false;
    const Kinship *kinship =
        table_get(&family->processes, &(Identity){host_id, process->pid, process->start_time});
    return kinship && kinship->is_descendant;
}
