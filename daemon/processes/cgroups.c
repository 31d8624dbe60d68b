#include "daemon/processes/cgroups.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"
#include "daemon/kernel/cgroup_mount.h"
#include "daemon/processes/pods.h"

enum {
    KERNFS_HANDLE_TYPE = 0xfe,
    MAX_CGROUPS = 8192,
    CGROUPS_KEPT_UNUSED = 512
};
#define ACTIVE_FOR (5 * NSEC_PER_MINUTE)
/* The wait between looks for Kubernetes names doubles from the first to the last. */
#define FIRST_POD_RETRY (100 * NSEC_PER_MSEC)
#define LAST_POD_RETRY (10 * NSEC_PER_MINUTE)

typedef struct Cgroup {
    CgroupInfo info;
    char *path;
    PodNames pod;
    nsec_t active_at;
    nsec_t pod_retry_at, pod_retry_wait; /* 0 when there is no more to find */
} Cgroup;

struct CgroupTable {
    CgroupMount mount;
    Table cgroups;     /* key -> Cgroup */
    Table legacy_keys; /* with only v1: path -> key */
    Table legacy_pids; /* with only v1: pid -> key, until the next sweep */
    uint64_t last_legacy_key;
    CgroupInfo unknown;
};

int cgroup_table_open(const CgroupTable *table, uint64_t id) {
    union {
        struct file_handle handle;
        uint8_t room[sizeof(struct file_handle) + sizeof(uint64_t)];
    } named = {.handle = {.handle_bytes = sizeof(id), .handle_type = KERNFS_HANDLE_TYPE}};
    memcpy(named.room + sizeof(struct file_handle), &id, sizeof(id));
    int fd = open_by_handle_at(table->mount.fd, &named.handle, O_PATH | O_CLOEXEC);
    return fd < 0 ? negative_errno() : fd;
}

/* Works for a cgroup whose processes have all gone. */
static char *path_by_id(const CgroupTable *table, uint64_t id) {
    const CgroupMount *mount = &table->mount;
    CLEANUP(closep) int fd = cgroup_table_open(table, id);
    char folder[PATH_MAX];
    if (fd < 0 || file_path_of_fd(fd, folder, sizeof(folder)) < 0)
        return NULL;
    const char *below = startswith(folder, mount->folder);
    if (!below)
        return NULL;
    char *path;
    return asprintf(&path, "%s%s", *below && streq(mount->root, "/") ? "" : mount->root, below) < 0
               ? NULL
               : path;
}

/* `hierarchy` is what stands between the colons of a line, with them. */
static char *path_by_thread(uint32_t tid, const char *hierarchy) {
    char name[32];
    (void)snprintf(name, sizeof(name), "/proc/%u/cgroup", tid);
    CLEANUP(buffer_clear) Buffer content = {0};
    if (file_read(AT_FDCWD, name, 64 * KIB, &content) < 0)
        return NULL;

    char *rest = buffer_text(&content);
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *path = startswith(line + strspn(line, "0123456789"), hierarchy);
        if (path)
            return strdup(path);
    }
    return NULL;
}

/* Takes `path`. */
static void add_cgroup(CgroupTable *table, uint64_t key, char *path) {
    Cgroup *cgroup = path ? table_ensure(&table->cgroups, &key) : NULL;
    if (cgroup)
        *cgroup = (Cgroup){.info.path = path, .path = path, .pod_retry_wait = FIRST_POD_RETRY};
    else
        free(path);
}

static uint64_t learn_legacy(CgroupTable *table, uint32_t pid, uint32_t tid) {
    uint64_t *known = table_ensure(&table->legacy_pids, &pid);
    if (!known || *known)
        return known ? *known : 0;

    CLEANUP(freep) char *path = path_by_thread(tid, ":name=systemd:");
    uint64_t *key = path ? table_ensure(&table->legacy_keys, path) : NULL;
    if (!key)
        return 0;
    if (*key == 0) {
        *key = ++table->last_legacy_key;
        add_cgroup(table, *key, TAKE_PTR(path));
    }
    return *known = *key;
}

uint64_t cgroup_table_learn(CgroupTable *table, uint64_t id, uint32_t pid, uint32_t tid) {
    if (table->mount.fd < 0)
        return learn_legacy(table, pid, tid);
    /* Only the folder's inode number tells the id of a process's cgroup. */
    CLEANUP(freep) char *own_path = id ? NULL : path_by_thread(tid, "::");
    struct stat folder;
    if (own_path && fstatat(table->mount.fd, own_path + 1, &folder, AT_EMPTY_PATH) == 0)
        id = folder.st_ino;
    if (id && table_find(&table->cgroups, &id) < 0) {
        char *path = path_by_id(table, id);
        add_cgroup(table, id, path ? path : path_by_thread(tid, "::"));
    }
    return id;
}

void cgroup_table_note_exec(CgroupTable *table, uint32_t pid) {
    table_remove(&table->legacy_pids, &pid);
}

static void find_pod_names(Cgroup *cgroup) {
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    if (now < cgroup->pod_retry_at)
        return;
    bool more = pod_names_find(&cgroup->pod, KUBELET_LOG_FOLDER, cgroup->path);
    cgroup->info =
        (CgroupInfo){cgroup->path, cgroup->pod.pod, cgroup->pod.namespace, cgroup->pod.container};
    cgroup->pod_retry_at = now + cgroup->pod_retry_wait;
    cgroup->pod_retry_wait = more ? MIN(2 * cgroup->pod_retry_wait, LAST_POD_RETRY) : 0;
}

CgroupInfo *cgroup_table_get(CgroupTable *table, uint64_t key) {
    if (table->mount.fd >= 0 && table_find(&table->cgroups, &key) < 0)
        add_cgroup(table, key, path_by_id(table, key));
    Cgroup *cgroup = table_get(&table->cgroups, &key);
    if (cgroup && cgroup->pod_retry_wait)
        find_pod_names(cgroup);
    return cgroup ? &cgroup->info : &table->unknown;
}

void cgroup_table_touch(CgroupTable *table, uint64_t key, nsec_t time) {
    Cgroup *cgroup = table_get(&table->cgroups, &key);
    if (cgroup)
        cgroup->active_at = time;
}

static bool is_active(const Cgroup *cgroup, nsec_t now) {
    return cgroup->active_at && now - cgroup->active_at < ACTIVE_FOR;
}

void cgroup_table_list_active(const CgroupTable *table, Table *ids) {
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    for (size_t i = 0; table->mount.fd >= 0 && i < table->cgroups.count; i++)
        if (is_active(table_value(&table->cgroups, i), now))
            (void)table_intern(ids, table_key(&table->cgroups, i));
}

static void remove_cgroup(CgroupTable *table, size_t index) {
    Cgroup *cgroup = table_value(&table->cgroups, index);
    table_remove(&table->legacy_keys, cgroup->path);
    pod_names_clear(&cgroup->pod);
    free(cgroup->path);
    table_remove_at(&table->cgroups, index);
}

void cgroup_table_sweep(CgroupTable *table) {
    table_clear(&table->legacy_pids);
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    /* Where cgroups come and go by the thousand, even the active ones have to go. */
    bool flooded = table->cgroups.count > MAX_CGROUPS;
    /* With only v1, a path cannot be found again from its key. */
    size_t kept = flooded || table->mount.fd < 0 ? MAX_CGROUPS / 2 : CGROUPS_KEPT_UNUSED;
    for (size_t i = table->cgroups.count; i-- > 0 && table->cgroups.count > kept;)
        if (flooded || !is_active(table_value(&table->cgroups, i), now))
            remove_cgroup(table, i);
}

int cgroup_table_new(CgroupTable **ret) {
    CgroupTable *table = malloc(sizeof(*table));
    if (!table)
        return -ENOMEM;
    *table = (CgroupTable){
        .mount.fd = -1,
        .cgroups = TABLE_OF(uint64_t, Cgroup),
        .legacy_keys = STRING_TABLE_OF(uint64_t),
        .legacy_pids = TABLE_OF(uint32_t, uint64_t),
        .unknown.path = FRAME_NAME_UNKNOWN,
    };
    (void)cgroup_mount_find(&table->mount);
    *ret = table;
    return 0;
}

void cgroup_table_free(CgroupTable *table) {
    if (!table)
        return;
    while (table->cgroups.count > 0)
        remove_cgroup(table, table->cgroups.count - 1);
    table_clear(&table->cgroups);
    table_clear(&table->legacy_keys);
    table_clear(&table->legacy_pids);
    cgroup_mount_clear(&table->mount);
    free(table);
}
