/* A sum stands for a run of a folder's files, so that a long window need not open them.
 *
 * It holds the header and index of each of their segments, which are its members, and segments of
 * its own: exact totals by function and by minute, and a weighted subset of whole stacks. A sum of
 * level 1 is made of files, and one of a higher level of the sums below it.
 *
 * A sum is only a cache. It holds while the folder's files in its range have exactly the numbers
 * and sizes that it lists, and may be deleted at any time. docs/format.md has its layout. */
#pragma once

#include "store/listing.h"
#include "store/segment.h"

#define SUM_MAGIC "\x89RPSUM\r\n"
#define SUM_VERSION 1
/* How many of the level below make a sum, and how many of their rows become one. */
#define SUM_FAN_OUT 8
#define SUM_MAX_MEMBERS ((size_t)1 << 16)

/* As it lies on disk. The sum's segments follow it, then the outlines, then the manifest. */
typedef struct SumHeader {
    char magic[FORMAT_MAGIC_SIZE];
    uint32_t version, member_count;
    uint64_t outlines_offset, outlines_checksum;
    uint64_t manifest_offset, manifest_checksum;
    uint64_t checksum;
} SumHeader;

/* As it lies on disk, at the start of the manifest. */
typedef struct SumMember {
    StoreFile file;
    uint64_t offset;         /* in that file */
    uint64_t outline_offset; /* from the first outline */
    SegmentHeader header;
} SumMember;

/* What a sum cannot tell of an event. */
enum {
    SUM_LACKS_ALL = 1 << 0,
    SUM_LACKS_STACKS = 1 << 1, /* and functions */
    SUM_LACKS_PIDS = 1 << 2,
};

/* The manifest lists these by name, after the members. */
typedef struct SumEvent {
    const char *name;
    uint32_t lacks;
    nsec_t first, last;
    uint64_t bound; /* no amount of the event adds up to more */
} SumEvent;

extern const Layout sum_event_layout;

typedef struct Sum {
    int fd;
    uint64_t size;
    SumHeader header;
    ARRAY(SumMember) members;
    ARRAY(SumEvent) events;
    TextPool texts;
} Sum;

#define SUM_EMPTY ((Sum){.fd = -1})

/* Reads the manifest. Fails with -EBADMSG if that is damaged, and with -EPROTONOSUPPORT for another
 * version. Call sum_clear() in any case. */
int sum_open(int folder_fd, const SumFile *file, Sum *ret);
void sum_clear(Sum *sum);

/* How many of the files, from the first on, the sum stands for; 0 if it does not hold for them. */
size_t sum_count_files(const Sum *sum, const StoreFile *files, size_t count);

/* Appends all outlines, or fails with -EBADMSG. */
int sum_read_outlines(const Sum *sum, Buffer *outlines);
int sum_open_member(const Sum *sum, const SumMember *member, Segment *ret);

/* Its own segments lie from here up to the outlines. */
#define SUM_FIRST_SEGMENT sizeof(SumHeader)

static inline bool sum_has_segment_at(const Sum *sum, uint64_t offset) {
    return offset < sum->header.outlines_offset;
}

static inline int sum_open_segment(const Sum *sum, uint64_t offset, Segment *ret) {
    return segment_open(sum->fd, sum->header.outlines_offset, offset, ret);
}
