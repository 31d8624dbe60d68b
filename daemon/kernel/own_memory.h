/* The recorder's memory as the kernel counts it: its resident pages, its BPF maps and the rings of
 * its perf events. Some of the last two are also mapped, and count once. */
#pragma once

#include <stdint.h>

typedef struct OwnMemory {
    int statm_fd;
    uint64_t maps, rings;
    uint64_t mapped; /* the resident pages that belong to those */
} OwnMemory;

#define OWN_MEMORY_INIT ((OwnMemory){.statm_fd = -1})

typedef struct MemoryUse {
    uint64_t total;
    uint64_t files; /* resident pages of whatever is mapped, the indexes among them */
} MemoryUse;

/* Once all maps are made and mapped. */
int own_memory_open(OwnMemory *memory);
void own_memory_close(OwnMemory *memory);

/* Measures the rings again, which come and go with CPUs. It takes a hundred times as long as
 * own_memory_read(). */
int own_memory_refresh(OwnMemory *memory);
MemoryUse own_memory_read(const OwnMemory *memory);
