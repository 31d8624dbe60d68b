/* The format on disk, which docs/format.md specifies.
 *
 * A file is a run of segments. A segment is a header and batches; a batch is an index and the parts
 * that it lists; indexes and parts are checksummed zstd frames of column sets. A segment starts
 * life as a journal, with a batch for each flush. Sealing rewrites it as one batch, tightly coded
 * and with totals. Thinning rewrites it again with a subset of its samples. One reader serves all
 * three. */
#pragma once

#include "base/units.h"
#include "store/layout.h"
#include "store/record.h"

#define FORMAT_MAGIC "\x89RPROF\r\n"
#define FORMAT_MAGIC_SIZE 8
#define FORMAT_VERSION 1

/* A reader refuses a segment with one of these that it does not know. */
enum {
    SEGMENT_SEALED = 1 << 0,
    SEGMENT_THINNED = 1 << 1,
    SEGMENT_KNOWN_FLAGS = SEGMENT_SEALED | SEGMENT_THINNED,
};

/* A reader may ignore these. */
enum {
    SEGMENT_HAS_SUBSET = 1 << 0, /* the first release thinned without keeping one */
};

/* As it lies on disk. Every later version keeps its size, magic, version and checksum. */
typedef struct SegmentHeader {
    char magic[FORMAT_MAGIC_SIZE];
    uint32_t version;
    uint16_t compatible_flags, flags;
    uint8_t boot_id[16];
    nsec_t uptime; /* CLOCK_BOOTTIME: of a journal's start, or of a sealed segment's last batch */
    uint64_t max_size;
    nsec_t max_age;
    /* These four are 0 in a journal. */
    uint64_t size, samples;
    nsec_t first, last;
    uint64_t checksum;
} SegmentHeader;

_Static_assert(sizeof(SegmentHeader) == 96, "the header has no padding");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

/* As it lies on disk before an index. The complement tells a damaged size from a torn write. */
typedef struct BatchHeader {
    uint32_t index_size, index_size_complement;
    uint64_t index_checksum;
} BatchHeader;

/* Readers pass over kinds that they do not know. */
typedef enum PartKind {
    PART_SOURCES, /* processes, cgroups, labels and sources */
    PART_FRAMES,
    PART_NODES, /* a journal's new nodes */
    PART_TREE,  /* a sealed segment's nodes */
    PART_WAIT_ENDS,
    PART_SAMPLES,
    PART_LIVES,
    PART_FUNCTION_TOTALS,
    PART_MINUTE_TOTALS,
    PART_STACK_TOTALS,
    PART_KIND_COUNT,
} PartKind;

#define PART_ANY_EVENT UINT32_MAX

typedef struct Part {
    uint32_t kind;
    uint32_t event;      /* that all its rows have, or PART_ANY_EVENT */
    uint32_t last_batch; /* of the journal, that its rows came in */
    nsec_t first, last;  /* `last` is excluded, here and everywhere */
    uint64_t scale;      /* divides the amounts in it; in rows and lives, 0 means 1 */
    uint64_t size, checksum;
    /* Not stored. */
    uint64_t offset;
    uint32_t batch;
} Part;

typedef struct BatchInfo {
    nsec_t uptime;
    uint32_t journal_batches; /* how many this one stands for */
    nsec_t until;             /* open waits count up to here */
} BatchInfo;

/* What one batch holds of one event. */
typedef struct EventStats {
    uint32_t event;
    uint32_t has_stacks;
    uint64_t samples;
    nsec_t first, last;
} EventStats;

/* All that a sample says of who it was. Processes and cgroups count from 1, and 0 is none. */
typedef struct Source {
    uint32_t event, host, process, cgroup;
    uint32_t first_label, label_count;
    uint32_t tid;
    uint32_t padding; /* zero, as this is a table's key */
    const char *thread;
} Source;

typedef struct StoredLife {
    uint32_t host, process, cgroup;
    uint32_t ending, status, count;
    nsec_t time, cpu_time;
    uint64_t peak_memory;
} StoredLife;

typedef struct WaitEnd {
    uint32_t wait;
    nsec_t duration;
} WaitEnd;

/* One function's share of one event on one host in one cgroup, which `source` stands for. */
typedef struct FunctionTotal {
    uint32_t source;
    uint32_t frame; /* counts from 1; 0 has the sum of all samples in `total` */
    uint64_t self, total;
    uint64_t samples; /* only for frame 0 */
} FunctionTotal;

extern const Layout batch_info_layout, host_layout, event_layout, event_stats_layout, span_layout,
    tally_layout, note_layout, part_layout, process_layout, cgroup_layout, label_layout,
    source_layout, frame_layout, life_layout, wait_end_layout, function_total_layout,
    episode_layout;

uint64_t format_checksum(const void *data, size_t size);
/* Fills in the magic, the version and the checksum. */
void segment_header_finish(SegmentHeader *header);
bool segment_header_is_intact(const SegmentHeader *header);
/* Sets the boot ID and the uptime to this machine's. */
void segment_header_stamp(SegmentHeader *header);

static inline nsec_t floor_millisecond(nsec_t time) {
    return time - time % NSEC_PER_MSEC;
}

/* Widens [*first, *last), which is empty while *last is 0. */
static inline void range_include(nsec_t *first, nsec_t *last, nsec_t since, nsec_t until) {
    *first = *last == 0 ? since : MIN(*first, since);
    *last = MAX(*last, until);
}

static inline uint64_t greatest_common_divisor(uint64_t a, uint64_t b) {
    while (b != 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}
