#include "daemon/processes/procfs.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/units.h"
#include "bpf/code_map.h"
#include "daemon/processes/moved_text.h"

/* Supplementary groups can make a status this long. */
#define TEXT_MAX_SIZE MIB
enum {
    KTHREADD_PID = 2,
    STAT_STATE_FIELD = 3,
    STAT_FLAGS_FIELD = 9,
    STAT_START_TIME_FIELD = 22
};
#define DELETED_SUFFIX " (deleted)"
#define KERNEL_THREAD_FLAG 0x200000

int procfs_open(uint32_t id, const char *name, int flags) {
    char path[96];
    (void)snprintf(path, sizeof(path), "/proc/%u/%s", id, name);
    int fd = open(path, flags | O_CLOEXEC);
    return fd < 0 ? negative_errno() : fd;
}

static const char *read_text(uint32_t id, const char *name, Buffer *content) {
    CLEANUP(closep) int fd = procfs_open(id, name, O_RDONLY);
    return fd < 0 || file_read_fd(fd, TEXT_MAX_SIZE, content) < 0 ? NULL : buffer_text(content);
}

size_t procfs_path_length(const char *path) {
    return strlen(path) - (endswith(path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0);
}

typedef struct MapsReader {
    FILE *file;
    char *line;
    size_t capacity;
    const char *access; /* of the last mapping: starts with four letters, such as "r-xp" */
} MapsReader;

static void maps_close(MapsReader *reader) {
    fclosep(&reader->file);
    free(reader->line);
}

static MapsReader maps_open(uint32_t id) {
    CLEANUP(closep) int fd = procfs_open(id, "maps", O_RDONLY);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (file)
        TAKE_FD(fd);
    return (MapsReader){file};
}

/* "7f00-7f40 r-xp 00026000 fe:00 1234   /usr/lib/libc.so.6". The path lies in the reader. */
static bool maps_next(MapsReader *reader, KernelMapping *ret) {
    if (!reader->file || getline(&reader->line, &reader->capacity, reader->file) <= 0)
        return false;
    char *next;
    *ret = (KernelMapping){.start = strtoull(reader->line, &next, 16)};
    ret->end = strtoull(next + (*next == '-'), &next, 16);
    if (strnlen(next, 5) < 5)
        return false;
    reader->access = next + 1;
    ret->file_offset = strtoull(next + 5, &next, 16);
    unsigned major = strtoul(next, &next, 16);
    unsigned minor = strtoul(next + (*next == ':'), &next, 16);
    ret->device = makedev(major, minor);
    ret->inode = strtoull(next, &next, 10);
    ret->path = next + strspn(next, " ");
    ret->path[strcspn(ret->path, "\n")] = 0;
    return true;
}

/* Gives the anonymous code from `first` on to the file that is mapped `after` it, where it is that
 * file's. `head` is the last mapping of a file's start. */
static int adopt_moved_text(uint32_t id, ProcfsMappings *mappings, size_t first,
                            const KernelMapping *head, const KernelMapping *after) {
    CLEANUP(closep) int memory_fd = procfs_open(id, "mem", O_RDONLY);
    bool has_head = head->inode == after->inode && head->device == after->device;
    uint64_t header = has_head ? head->start : mappings->items[first].start;
    for (KernelMapping *code = mappings->items + first; code < mappings->items + mappings->count;
         code++) {
        if (!moved_text_locate(memory_fd, header, after, code))
            continue;
        code->device = after->device;
        code->inode = after->inode;
        free(code->path);
        if (!(code->path = strdup(after->path)))
            return -ENOMEM;
    }
    return 0;
}

int procfs_read_mappings(uint32_t id, ProcfsMappings *mappings) {
    CLEANUP(maps_close) MapsReader reader = maps_open(id);
    KernelMapping mapping, head = {0};
    size_t first_anonymous = mappings->count; /* of those since the last mapping of a file */
    while (mappings->count < 1 << CODE_RANGE_BITS && maps_next(&reader, &mapping)) {
        bool has_file = kernel_mapping_has_file(&mapping);
        /* With some linkers several segments start on the file's first page. */
        if (has_file && mapping.file_offset == 0 && mapping.inode != head.inode)
            head = mapping;
        else if (has_file && first_anonymous < mappings->count &&
                 adopt_moved_text(id, mappings, first_anonymous, &head, &mapping) < 0)
            return -ENOMEM;
        if (reader.access[2] == 'x') {
            if (ARRAY_RESERVE(mappings, 1) < 0 || !(mapping.path = strdup(mapping.path)))
                return -ENOMEM;
            mappings->items[mappings->count++] = mapping;
        }
        first_anonymous = has_file ? mappings->count : first_anonymous;
    }
    return mappings->count > 0 && !ferror(reader.file) ? 0 : -ESRCH;
}

int procfs_locate_mapping(uint32_t id, uint64_t start, uint64_t end) {
    char name[64];
    (void)snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, start, end);
    return procfs_open(id, name, O_PATH);
}

int procfs_locate_written_file(uint32_t id, const char *glob) {
    CLEANUP(maps_close) MapsReader reader = maps_open(id);
    for (KernelMapping mapping; maps_next(&reader, &mapping);) {
        mapping.path[procfs_path_length(mapping.path)] = 0;
        if (startswith(reader.access, "rw-s") && fnmatch(glob, mapping.path, 0) == 0)
            return procfs_locate_mapping(id, mapping.start, mapping.end);
    }
    return -ENOENT;
}

void procfs_mappings_clear(ProcfsMappings *mappings) {
    ARRAY_FOREACH(mapping, mappings)
        free(mapping->path);
    array_clear(mappings);
}

/* Of the numbers on the line of `status` that starts with `key`, the one at `place`, or the last.
 */
static uint64_t status_number(const char *status, const char *key, size_t place) {
    const char *next = strstr(status, key);
    uint64_t number = 0;
    if (next)
        next += strlen(key);
    for (size_t i = 0; next && *next == '\t' && i <= place; i++)
        number = strtoull(next + 1, (char **)&next, 10);
    return number;
}

/* `name_end` is the last parenthesis, as the name before it may hold anything. */
static uint64_t stat_number(const char *name_end, int place) {
    const char *field = name_end;
    for (int number = STAT_STATE_FIELD; field && number <= place; number++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

int procfs_read_status(uint32_t pid, ProcfsStatus *ret) {
    CLEANUP(buffer_clear) Buffer stat_content = {0};
    CLEANUP(buffer_clear) Buffer status_content = {0};
    const char *stat = read_text(pid, "stat", &stat_content);
    const char *status = read_text(pid, "status", &status_content);
    const char *name = stat ? strchr(stat, '(') : NULL,
               *name_end = name ? strrchr(name, ')') : NULL;
    if (!name_end || !status)
        return -ESRCH;

    *ret = (ProcfsStatus){
        .task = {.pid = pid,
                 .start_time = stat_number(name_end, STAT_START_TIME_FIELD) * PROCFS_TICK,
                 .uid = status_number(status, "\nUid:", 1), /* the effective one */
                 .is_kernel_thread =
                     (stat_number(name_end, STAT_FLAGS_FIELD) & KERNEL_THREAD_FLAG) != 0},
        .parent_pid = status_number(status, "\nPPid:", 0),
        .namespace_pid = status_number(status, "\nNSpid:", SIZE_MAX),
        .gid = status_number(status, "\nGid:", 1),
    };
    memcpy(ret->task.process_name, name + 1, MIN(name_end - name - 1, COMM_SIZE - 1));
    return 0;
}

static bool has_memory(const char *status) {
    return status && strstr(status, "\nVmRSS:");
}

/* Those are kthreadd and its children. */
static bool is_of_kernel_thread(const char *status) {
    return status_number(status, "\nTgid:", 0) == KTHREADD_PID ||
           status_number(status, "\nPPid:", 0) == KTHREADD_PID;
}

bool procfs_is_exiting(uint32_t tid) {
    CLEANUP(buffer_clear) Buffer content = {0};
    const char *status = read_text(tid, "status", &content);
    return !status || (!has_memory(status) && !is_of_kernel_thread(status));
}

/* The status of a thread that still has the process's memory, or NULL. */
static const char *read_status_of_any_thread(uint32_t pid, Buffer *content) {
    char path[32];
    (void)snprintf(path, sizeof(path), "/proc/%u/task", pid);
    CLEANUP(closedirp) DIR *threads = opendir(path);
    uint64_t tid;
    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        buffer_clear(content);
        if (parse_unsigned(entry->d_name, UINT32_MAX, &tid) >= 0 &&
            has_memory(read_text(tid, "status", content)))
            return buffer_text(content);
    }
    return NULL;
}

int procfs_read_memory(uint32_t pid, ProcfsMemory *ret) {
    CLEANUP(buffer_clear) Buffer content = {0};
    const char *status = read_text(pid, "status", &content);
    if (!status)
        return kill((pid_t)pid, 0) < 0 && errno == ESRCH ? -ESRCH : -EIO;
    /* The main thread can end before the others. */
    if (!has_memory(status) && !(status = read_status_of_any_thread(pid, &content)))
        return -ENODATA;
    *ret = (ProcfsMemory){status_number(status, "\nVmRSS:", 0) * KIB,
                          status_number(status, "\nVmHWM:", 0) * KIB};
    return 0;
}
