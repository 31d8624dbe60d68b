/* Which processes descend from those that --descendants names. Add all, settle once, then ask. */
#pragma once

#include "base/table.h"
#include "query/selection.h"

typedef struct Family {
    Table hosts, processes;
} Family;

Family family_empty(void);
void family_clear(Family *family);

int family_add(Family *family, const char *host, const ProcessInfo *process);
/* `roots` are pids. A root counts as its own descendant. */
int family_settle(Family *family, const Patterns *roots);
/* `process` may be NULL. */
bool family_has_descendant(const Family *family, const char *host, const ProcessInfo *process);
