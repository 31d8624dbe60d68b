#include "daemon/processes/users.h"

#include <pwd.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"

#define PASSWD_PATH "/etc/passwd"
#define PASSWD_MAX_SIZE (16 * MIB)
/* systemd gives a dynamic user's uid to another unit later. */
#define ANSWERS_LAST (5 * NSEC_PER_MINUTE)
#define NO_NAME UINT32_MAX
enum {
    MAX_USERS = 1 << 16,
    MAX_ASKED = 4096,
};

typedef struct PasswdReading {
    nsec_t modified;
    Buffer content; /* empty if the file has not changed */
} PasswdReading;

static void read_if_changed(void *argument) {
    PasswdReading *reading = argument;
    struct stat status;
    if (stat(PASSWD_PATH, &status) < 0 || timespec_nsec(status.st_ctim) == reading->modified)
        return;
    reading->modified = timespec_nsec(status.st_ctim);
    /* Past the limit, the start is still there to use. */
    (void)file_read(AT_FDCWD, PASSWD_PATH, PASSWD_MAX_SIZE, &reading->content);
}

static void free_reading(void *argument) {
    PasswdReading *reading = argument;
    buffer_clear(&reading->content);
    free(reading);
}

static void take_names(Users *users, const PasswdReading *reading) {
    size_t size = reading->content.bytes.count;
    CLEANUP(fclosep)
    FILE *file = size > 0 ? fmemopen(reading->content.bytes.items, size, "r") : NULL;
    if (!file)
        return;
    users->file_modified = reading->modified;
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

void users_refresh(Users *users) {
    static const BoundedFunction function = {
        read_if_changed, free_reading,
        PASSWD_PATH " does not answer; new users have no names until it does"};
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    if (now - users->asked_since > ANSWERS_LAST) {
        table_clear(&users->asked);
        users->asked_since = now;
    }
    PasswdReading *reading = malloc(sizeof(*reading));
    if (!reading)
        return;
    *reading = (PasswdReading){users->file_modified};
    reading = bounded_call(&users->reader, &function, reading);
    if (!reading)
        return;
    take_names(users, reading);
    free_reading(reading);
}

typedef struct Lookup {
    uint32_t uid;
    const char *name; /* within `strings`, or NULL */
    char strings[4096];
} Lookup;

static void look_up(void *argument) {
    Lookup *lookup = argument;
    struct passwd entry, *found = NULL;
    if (getpwuid_r(lookup->uid, &entry, lookup->strings, sizeof(lookup->strings), &found) == 0 &&
        found)
        lookup->name = found->pw_name;
}

static uint32_t ask_name_service(Users *users, uint32_t uid) {
    static const BoundedFunction function = {
        look_up, free, "the name service does not answer; its users have no names until it does"};
    /* The name service reads the file too, so it would hang with it. */
    Lookup *asked = users->reader.late ? NULL : calloc(1, sizeof(*asked));
    if (!asked)
        return NO_NAME;
    asked->uid = uid;
    CLEANUP(freep) Lookup *lookup = bounded_call(&users->asker, &function, asked);
    ssize_t name = lookup && lookup->name && users->names.count < MAX_USERS
                       ? table_intern(&users->names, lookup->name)
                       : -ENOENT;
    return name < 0 ? NO_NAME : (uint32_t)name;
}

const char *users_name(Users *users, uint32_t uid) {
    uint32_t *name = table_get(&users->by_uid, &uid) ?: table_get(&users->asked, &uid);
    if (!name && uid != (uid_t)-1 && users->asked.count < MAX_ASKED &&
        (name = table_ensure(&users->asked, &uid)))
        *name = ask_name_service(users, uid);
    return name && *name != NO_NAME ? table_key(&users->names, *name) : NULL;
}

void users_clear(Users *users) {
    bounded_caller_clear(&users->reader);
    bounded_caller_clear(&users->asker);
    table_clear(&users->by_uid);
    table_clear(&users->asked);
    table_clear(&users->names);
}
