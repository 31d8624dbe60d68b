#include "daemon/host/host_counters.h"

#include "base/file.h"
#include "base/units.h"
#include "daemon/processes/procfs.h"

static void read_cpu(HostCounters *counters, const Subject *host) {
    /* The columns of /proc/stat: user, nice, system, idle, iowait, irq, softirq, steal. */
    static const Counter columns[] = {HOST_CPU_USER,   HOST_CPU_USER,   HOST_CPU_SYSTEM,
                                      HOST_CPU_IDLE,   HOST_CPU_IOWAIT, HOST_CPU_SYSTEM,
                                      HOST_CPU_SYSTEM, HOST_CPU_STEAL};
    char text[256];
    const char *next = file_read_start(AT_FDCWD, "/proc/stat", text, sizeof(text));
    if (!next || !(next = startswith(next, "cpu ")))
        return;
    uint64_t ticks[HOST_CPU_IDLE + 1] = {0};
    for (size_t i = 0; i < ELEMENTSOF(columns); i++)
        ticks[columns[i]] += strtoull(next, (char **)&next, 10);
    for (Counter counter = HOST_CPU_USER; counter <= HOST_CPU_IDLE; counter++)
        reading_store_growth(host, counter, &counters->odometers[counter],
                             ticks[counter] * PROCFS_TICK);
}

/* The first line is "some": the time in which at least one task waited for the resource. */
static void read_pressure(HostCounters *counters, const Subject *host, Counter counter,
                          const char *path) {
    char text[256];
    uint64_t microseconds;
    if (reading_find_number(file_read_start(AT_FDCWD, path, text, sizeof(text)),
                            "total=", &microseconds))
        reading_store_growth(host, counter, &counters->odometers[counter],
                             microseconds * NSEC_PER_USEC);
}

static void read_memory(const Subject *host) {
    char room[256];
    const char *text = file_read_start(AT_FDCWD, "/proc/meminfo", room, sizeof(room));
    uint64_t total, available;
    if (!reading_find_number(text, "MemTotal:", &total) ||
        !reading_find_number(text, "MemAvailable:", &available))
        return;
    reading_store_bytes(host, HOST_MEMORY_USED, (total - MIN(available, total)) * KIB);
    reading_store_bytes(host, HOST_MEMORY_AVAILABLE, available * KIB);
}

void host_counters_read(HostCounters *counters, const Subject *host) {
    read_cpu(counters, host);
    read_pressure(counters, host, HOST_PRESSURE_CPU, "/proc/pressure/cpu");
    read_pressure(counters, host, HOST_PRESSURE_IO, "/proc/pressure/io");
    read_pressure(counters, host, HOST_PRESSURE_MEMORY, "/proc/pressure/memory");
    read_memory(host);
}
