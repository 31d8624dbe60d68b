#include "daemon/host/cgroup_counters.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"

enum {
    MAX_CGROUPS_READ = 2048,
    MAX_ODOMETERS = 8192
};

/* False for a cgroup that has never had a quota, or has no cpu controller. */
static bool read_throttling(int folder_fd, uint64_t *ret) {
    char room[512];
    const char *text = file_read_start(folder_fd, "cpu.stat", room, sizeof(room));
    uint64_t periods, microseconds;
    if (!reading_find_number(text, "nr_periods ", &periods) || periods == 0 ||
        !reading_find_number(text, "throttled_usec ", &microseconds))
        return false;
    *ret = microseconds * NSEC_PER_USEC;
    return true;
}

/* Where the cpu controller is on cgroup v1, systemd and container runtimes use the same paths
 * there. */
static bool read_legacy_throttling(const char *cgroup, uint64_t *ret) {
    char path[PATH_MAX], room[512];
    (void)snprintf(path, sizeof(path), "/sys/fs/cgroup/cpu%s/cpu.stat", cgroup);
    const char *text = file_read_start(AT_FDCWD, path, room, sizeof(room));
    uint64_t periods;
    return reading_find_number(text, "nr_periods ", &periods) && periods > 0 &&
           reading_find_number(text, "throttled_time ", ret);
}

void cgroup_counters_baseline(CgroupCounters *counters, uint64_t id, int folder_fd) {
    uint64_t total;
    Odometer *odometer =
        read_throttling(folder_fd, &total) ? table_ensure(&counters->throttling, &id) : NULL;
    if (odometer)
        *odometer = (Odometer){total, clock_now(CLOCK_MONOTONIC)};
}

static void store_throttling(CgroupCounters *counters, const Subject *subject, uint64_t id,
                             int folder_fd) {
    uint64_t total;
    bool is_unified = read_throttling(folder_fd, &total);
    Odometer *odometer = is_unified || read_legacy_throttling(subject->cgroup->path, &total)
                             ? table_ensure(&counters->throttling, &id)
                             : NULL;
    if (!odometer)
        return;
    /* It was idle, or not there, when the last round passed it by. */
    if (odometer->read_at || (is_unified && !counters->lacks_baselines))
        odometer->read_at = MAX(odometer->read_at, counters->read_at);
    reading_store_growth(subject, CGROUP_CPU_THROTTLED, odometer, total);
}

/* A cgroup's memory includes that of the cgroups below it. Only the lowest that have an account of
 * their own are stored, so that sums are right. */
static void store_memory(const Subject *subject, int folder_fd) {
    char room[128];
    const char *handed_down =
        file_read_start(folder_fd, "cgroup.subtree_control", room, sizeof(room));
    uint64_t bytes;
    if (handed_down && !strstr(handed_down, "memory") &&
        reading_find_number(file_read_start(folder_fd, "memory.current", room, sizeof(room)), "",
                            &bytes))
        reading_store_bytes(subject, CGROUP_MEMORY_USED, bytes);
}

/* Adds the id of the cgroup above to those to read. */
static void add_parent(Table *ids, int folder_fd, const char *path) {
    struct stat parent;
    uint64_t id =
        strrchr(path, '/') > path && fstatat(folder_fd, "..", &parent, 0) == 0 ? parent.st_ino : 0;
    if (id)
        (void)table_intern(ids, &id);
}

/* Odometers are many only where cgroups with quotas come and go. */
static void forget_removed(CgroupCounters *counters, CgroupTable *cgroups) {
    for (size_t i = counters->throttling.count; i-- > 0;) {
        CLEANUP(closep)
        int fd = cgroup_table_open(cgroups, *(const uint64_t *)table_key(&counters->throttling, i));
        if (fd < 0)
            table_remove_at(&counters->throttling, i);
    }
}

void cgroup_counters_read(CgroupCounters *counters, CgroupTable *cgroups, const Subject *host) {
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    CLEANUP(table_clear) Table ids = TABLE_OF_KEYS(uint64_t);
    cgroup_table_list_active(cgroups, &ids);
    size_t active = ids.count;
    if (active > MAX_CGROUPS_READ)
        (void)store_writer_tally(host->writer, "missed.counter_readings",
                                 active - MAX_CGROUPS_READ);

    for (size_t i = 0; i < MIN(ids.count, (size_t)MAX_CGROUPS_READ); i++) {
        uint64_t id = *(const uint64_t *)table_key(&ids, i);
        CLEANUP(closep) int folder_fd = cgroup_table_open(cgroups, id);
        if (folder_fd < 0)
            continue;
        Subject subject = *host;
        subject.cgroup = cgroup_table_get(cgroups, id);
        store_throttling(counters, &subject, id, folder_fd);
        store_memory(&subject, folder_fd);
        add_parent(&ids, folder_fd, subject.cgroup->path);
    }
    counters->read_at = now;
    if (counters->throttling.count > MAX_ODOMETERS)
        forget_removed(counters, cgroups);
}

void cgroup_counters_clear(CgroupCounters *counters) {
    table_clear(&counters->throttling);
}
