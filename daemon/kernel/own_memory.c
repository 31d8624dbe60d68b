#include "daemon/kernel/own_memory.h"

#include <linux/bpf.h>

#include "base/file.h"
#include "base/units.h"

/* The number after `key` in `text`, or 0. */
static uint64_t number_after(const char *text, const char *key) {
    const char *found = strstr(text, key);
    return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static uint64_t map_size(const char *fdinfo) {
    if (!strstr(fdinfo, "\nmap_type:"))
        return 0;
    uint64_t size = number_after(fdinfo, "\nmemlock:");
    /* Linux 5.11 to 6.3 estimate it from the sizes of keys and values, and a ring has neither. */
    bool is_ring = number_after(fdinfo, "\nmap_type:") == BPF_MAP_TYPE_RINGBUF;
    return is_ring ? MAX(size, number_after(fdinfo, "\nmax_entries:")) : size;
}

static int measure_maps(OwnMemory *memory) {
    CLEANUP(closedirp) DIR *folder = opendir("/proc/self/fdinfo");
    if (!folder)
        return negative_errno();
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char room[512];
        const char *fdinfo = file_read_start(dirfd(folder), entry->d_name, room, sizeof(room));
        memory->maps += fdinfo ? map_size(fdinfo) : 0;
    }
    return 0;
}

int own_memory_refresh(OwnMemory *memory) {
    CLEANUP(fclosep) FILE *smaps = fopen("/proc/self/smaps", "re");
    if (!smaps)
        return negative_errno();
    CLEANUP(freep) char *line = NULL;
    size_t capacity = 0;
    bool is_map = false, is_ring = false;
    memory->rings = memory->mapped = 0;
    while (getline(&line, &capacity, smaps) > 0) {
        if (startswith(line, "VmFlags:")) /* a mapping's last line */
            is_map = is_ring = false;
        is_map |= endswith(line, " anon_inode:bpf-map\n");
        is_ring |= endswith(line, " anon_inode:[perf_event]\n");
        if (is_ring && startswith(line, "Size:"))
            memory->rings += number_after(line, ":") * KIB;
        if ((is_map || is_ring) && startswith(line, "Rss:"))
            memory->mapped += number_after(line, ":") * KIB;
    }
    return 0;
}

int own_memory_open(OwnMemory *memory) {
    memory->statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (memory->statm_fd < 0)
        return negative_errno();
    return measure_maps(memory) ?: own_memory_refresh(memory);
}

void own_memory_close(OwnMemory *memory) {
    closep(&memory->statm_fd);
}

MemoryUse own_memory_read(const OwnMemory *memory) {
    char statm[128] = "", *next = statm;
    if (pread(memory->statm_fd, statm, sizeof(statm) - 1, 0) < 0)
        return (MemoryUse){0};
    uint64_t page_size = sysconf(_SC_PAGESIZE);
    (void)strtoull(next, &next, 10);
    uint64_t resident = strtoull(next, &next, 10) * page_size;
    return (MemoryUse){resident - MIN(resident, memory->mapped) + memory->maps + memory->rings,
                       strtoull(next, NULL, 10) * page_size};
}
