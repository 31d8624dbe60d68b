#include "daemon/processes/users.h"

#include <pwd.h>
#include <sys/stat.h>

#include "base/file.h"

#define PASSWD_PATH "/etc/passwd"
enum {
    MAX_USERS = 1 << 16
};

void users_refresh(Users *users) {
    struct stat status;
    if (stat(PASSWD_PATH, &status) < 0 || timespec_nsec(status.st_ctim) == users->file_modified)
        return;
    CLEANUP(fclosep) FILE *file = fopen(PASSWD_PATH, "re");
    if (!file)
        return;
    users->file_modified = timespec_nsec(status.st_ctim);
    table_clear(&users->by_uid);

    for (const struct passwd *user; users->names.count < MAX_USERS && (user = fgetpwent(file));) {
        uint32_t uid = user->pw_uid;
        ssize_t name =
            table_get(&users->by_uid, &uid) ? -EEXIST : table_intern(&users->names, user->pw_name);
        uint32_t *entry = name < 0 ? NULL : table_ensure(&users->by_uid, &uid);
        if (entry)
            *entry = name;
    }
}

const char *users_name(const Users *users, uint32_t uid) {
    const uint32_t *name = table_get(&users->by_uid, &uid);
    return name ? table_key(&users->names, *name) : NULL;
}

void users_clear(Users *users) {
    table_clear(&users->by_uid);
    table_clear(&users->names);
}
