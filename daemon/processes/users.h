/* User names from /etc/passwd, and for a uid that it lacks from the name service. That can block,
 * so it gets a second at most, and its answer is remembered for some minutes, whatever it was. */
#pragma once

#include "base/clock.h"
#include "base/table.h"
#include "daemon/processes/bounded_call.h"

typedef struct Users {
    Table by_uid; /* uint32_t -> the name's index in `names` */
    Table names;  /* never shrinks, so that a name once given out stays valid */
    Table asked;  /* as `by_uid`, of the name service; NO_NAME where it gave none */
    nsec_t file_modified, asked_since;
    BoundedCaller reader, asker; /* apart, so that a hung name service leaves the file readable */
} Users;

#define USERS_INIT                                   \
    ((Users){.by_uid = TABLE_OF(uint32_t, uint32_t), \
             .names = STRING_TABLE(),                \
             .asked = TABLE_OF(uint32_t, uint32_t)})

/* Reads the file again if it has changed. */
void users_refresh(Users *users);
/* Or NULL. */
const char *users_name(Users *users, uint32_t uid);
void users_clear(Users *users);
