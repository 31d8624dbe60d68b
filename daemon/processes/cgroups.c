/* A key is the kernel's id of a v2 cgroup, or a number made up here for a v1 path.
 *
 * - A path is learnt when its cgroup is first seen, because the cgroup may be gone by the time that
 *   its samples are stored.
 * - A v2 entry is a cache: while the cgroup exists, its id leads to its path again. A v1 entry
 *   cannot be found again, so sweeps keep more of those, and no made-up key is used twice.
 * - The kubelet may create its files after a pod's first samples, so a pod's names are looked for
 *   again, less and less often, until there is no more to find. */
#include "daemon/processes/cgroups.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "daemon/kernel/cgroup_mount.h"
#include "daemon/processes/bounded_call.h"
#include "daemon/processes/pods.h"
#include "daemon/processes/procfs.h"

enum {
    KERNFS_HANDLE_TYPE = 0xfe,
    MAX_CGROUPS = 8192,
    CGROUPS_KEPT_UNUSED = 512
};
/* The keys of v1 cgroups are above this, and the ids of v2 cgroups below. */
#define LEGACY_KEY_BASE ((uint64_t)1 << 63)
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
    bool uses_legacy;  /* systemd's v1 hierarchy stands in for v2 */
    Table cgroups;     /* key -> Cgroup */
    Table legacy_keys; /* path -> key */
    Table legacy_pids; /* pid -> key, until the next sweep */
    uint64_t last_legacy_key;
    BoundedCaller pod_finder;
    CgroupInfo unknown;
};

typedef struct PodSearch {
    char *cgroup_path;
    PodNames names;
    bool may_find_more;
} PodSearch;

static bool is_v2_id(const CgroupTable *table, uint64_t key) {
    return table->mount.fd >= 0 && key < LEGACY_KEY_BASE;
}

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
    /* From inside a cgroup namespace, the root of the host's mount reads "/../..". */
    const char *root = mount->is_whole ? "/" : mount->root;
    char *path;
    return asprintf(&path, "%s%s", *below && streq(root, "/") ? "" : root, below) < 0 ? NULL : path;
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

    CLEANUP(freep) char *path = cgroup_of_thread(tid, CGROUP_HIERARCHY_SYSTEMD_V1);
    /* v1 shows a thread in the root from the moment that it starts to exit. */
    if (path && streq(path, "/") && procfs_is_exiting(tid))
        return 0;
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
    if (table->uses_legacy && (table->mount.fd < 0 || id <= ROOT_CGROUP_ID))
        return learn_legacy(table, pid, tid);
    /* Only the folder's inode number tells the id of a process's cgroup. */
    CLEANUP(freep) char *own_path = id ? NULL : cgroup_of_thread(tid, CGROUP_HIERARCHY_V2);
    struct stat folder;
    if (own_path && fstatat(table->mount.fd, own_path + 1, &folder, AT_EMPTY_PATH) == 0)
        id = folder.st_ino;
    if (id && table_find(&table->cgroups, &id) < 0) {
        char *path = path_by_id(table, id);
        add_cgroup(table, id, path ? path : cgroup_of_thread(tid, CGROUP_HIERARCHY_V2));
    }
    return id;
}

void cgroup_table_note_exec(CgroupTable *table, uint32_t pid) {
    table_remove(&table->legacy_pids, &pid);
}

static void run_pod_search(void *argument) {
    PodSearch *search = argument;
    search->may_find_more = pod_names_find(&search->names, KUBELET_LOG_FOLDER, search->cgroup_path);
}

static void free_pod_search(void *argument) {
    PodSearch *search = argument;
    pod_names_clear(&search->names);
    free(search->cgroup_path);
    free(search);
}

/* Returns whether another try could find more. */
static bool search_pod_names(CgroupTable *table, Cgroup *cgroup) {
    static const BoundedFunction function = {
        run_pod_search, free_pod_search,
        KUBELET_LOG_FOLDER " does not answer; new pods have no names until it does"};
    CLEANUP(freep) char *path = strdup(cgroup->path);
    PodSearch *search = path ? malloc(sizeof(*search)) : NULL;
    if (!search)
        return true;
    *search = (PodSearch){TAKE_PTR(path)};
    search = bounded_call(&table->pod_finder, &function, search);
    if (!search)
        return true;

    bool may_find_more = search->may_find_more;
    /* What was found before stays, though the kubelet may have removed the files by now. */
    if (search->names.pod || !cgroup->pod.pod) {
        pod_names_clear(&cgroup->pod);
        cgroup->pod = search->names;
        search->names = (PodNames){0};
    }
    free_pod_search(search);
    return may_find_more;
}

static void find_pod_names(CgroupTable *table, Cgroup *cgroup) {
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    if (now < cgroup->pod_retry_at)
        return;
    bool more = cgroup_path_is_of_pod(cgroup->path) && search_pod_names(table, cgroup);
    cgroup->info =
        (CgroupInfo){cgroup->path, cgroup->pod.pod, cgroup->pod.namespace, cgroup->pod.container};
    cgroup->pod_retry_at = now + cgroup->pod_retry_wait;
    cgroup->pod_retry_wait = more ? MIN(2 * cgroup->pod_retry_wait, LAST_POD_RETRY) : 0;
}

CgroupInfo *cgroup_table_get(CgroupTable *table, uint64_t key) {
    if (is_v2_id(table, key) && table_find(&table->cgroups, &key) < 0)
        add_cgroup(table, key, path_by_id(table, key));
    Cgroup *cgroup = table_get(&table->cgroups, &key);
    if (cgroup && cgroup->pod_retry_wait)
        find_pod_names(table, cgroup);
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
    for (size_t i = 0; i < table->cgroups.count; i++)
        if (is_v2_id(table, *(const uint64_t *)table_key(&table->cgroups, i)) &&
            is_active(table_value(&table->cgroups, i), now))
            (void)table_intern(ids, table_key(&table->cgroups, i));
}

static void remove_cgroup(CgroupTable *table, size_t index) {
    Cgroup *cgroup = table_value(&table->cgroups, index);
    if (!is_v2_id(table, *(const uint64_t *)table_key(&table->cgroups, index)))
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
    /* In v1, a path cannot be found again from its key. */
    size_t kept = flooded || table->uses_legacy ? MAX_CGROUPS / 2 : CGROUPS_KEPT_UNUSED;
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
        .last_legacy_key = LEGACY_KEY_BASE,
        .unknown.path = FRAME_NAME_UNKNOWN,
    };
    table->uses_legacy = cgroup_mount_find(&table->mount) < 0 || cgroup_v1_is_in_use();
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
    bounded_caller_clear(&table->pod_finder);
    cgroup_mount_clear(&table->mount);
    free(table);
}
