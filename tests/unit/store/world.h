/* A random recording, kept in memory as the truth, and a temporary store to write it to. */
#pragma once

#include "query/stream.h"
#include "store/writer.h"
#include "tests/unit/unit.h"

#define WORLD_START ((nsec_t)1700000000 * NSEC_PER_SEC)

enum {
    WORLD_FRAMES = 14,
    WORLD_PROCESSES = 4,
    WORLD_CGROUPS = 3,
    WORLD_MAX_DEPTH = 12,
};

extern const EventType world_cpu, world_off_cpu, world_heap;

typedef struct World {
    uint64_t seed;
    size_t max_depth;
    char folder[64];
    const char *path;
    Frame frames[WORLD_FRAMES];
    ProcessInfo processes[WORLD_PROCESSES];
    CgroupInfo cgroups[WORLD_CGROUPS];
    ARRAY(Sample) samples;
    nsec_t now;
    StoreWriter *writer;
} World;

/* For cmocka: the state is a World with an empty folder. */
int world_setup(void **state);
int world_teardown(void **state);
#define WORLD_TEST(test) cmocka_unit_test_setup_teardown(test, world_setup, world_teardown)

void world_open(World *world, const StoreLimits *limits);
/* Seals, or leaves the journal as a crash would. */
void world_close(World *world, bool seal);
/* A sample in the next `span`, which is noted as part of the truth. */
Sample world_sample(World *world, nsec_t span);
void world_flush(World *world, nsec_t span);
/* Adds `count` samples over `span`, and flushes. */
void world_record(World *world, size_t count, nsec_t span);
/* Adds `count` samples within the next second, and tallies them as a recorder does. */
void world_take_samples(World *world, size_t count);
/* Records sealed segments of 20 s with `count` samples each, and has all sums of them made. */
void world_record_summed(World *world, size_t segments, size_t count);
void world_make_sums(World *world);
size_t world_count_sums(const World *world, unsigned level);
/* Thins the folder's file with this index. */
void world_thin(const World *world, size_t index);
/* Opens an off-cpu wait, which is no part of the truth. */
void world_begin_wait(World *world, uint32_t tid, nsec_t time);

/* The path of the folder's file with this index, which the caller frees. */
char *world_file(const World *world, size_t index);
/* Of every file in the folder. */
uint64_t world_size(const World *world);
Query world_query(const World *world, const Selection *selection);
/* Of an event in a window, which must show no damage. The caller clears it. */
Coverage world_coverage(const World *world, const char *event, nsec_t since, nsec_t until);

uint64_t hash_text(uint64_t hash, const char *text);
/* Of all that is stored of a sample. */
uint64_t hash_sample(const Sample *sample);
