/* Reads one segment, and only the parts of it that are asked for.
 *
 * Every byte is untrusted. Damage is no failure: what it touches reads as absent, and `damage` says
 * so. A damaged index or dictionary costs the batches from there on; other parts cost themselves.
 * So these functions fail only for lack of memory, unless they say otherwise. */
#pragma once

#include "store/rows.h"

typedef struct Segment {
    int fd; /* borrowed */
    uint64_t offset, end, file_size;
    SegmentHeader header; /* for a journal, the index supplies what it lacks */
    const char *damage;   /* the first that was met, or NULL */
    uint64_t damage_offset;

    Index index;           /* of all batches */
    size_t usable_batches; /* those before any damage that later ones depend on */

    ARRAY(ProcessInfo) processes;
    ARRAY(CgroupInfo) cgroups;
    ARRAY(Label) labels;
    ARRAY(Source) sources;
    ARRAY(nsec_t) wait_durations; /* by wait: the duration plus 1, or 0 while it is open */
    ARRAY(Frame) frames;
    Tree tree;
    StackClasses classes;

    bool has_index, has_sources, has_frames, has_tree;
    TextPool texts;
    Buffer stored, payload;
    ZSTD_DCtx *zstd;
} Segment;

typedef ARRAY(FunctionTotal) FunctionTotals;

bool segment_header_is_sound(const SegmentHeader *header);

/* Reads the header at `offset`; the next segment starts at `end`. Fails with -EPROTONOSUPPORT for a
 * newer format, whose header it leaves in place. Call segment_clear() in any case. */
int segment_open(int fd, uint64_t file_size, uint64_t offset, Segment *ret);
/* Opens a sealed segment's outline, a copy of its index that lies at `index_offset`. It tells what
 * the segment at `offset` of its own file holds, but has no parts to read. */
int segment_open_outline(int fd, uint64_t file_size, uint64_t index_offset,
                         const SegmentHeader *header, uint64_t offset, Segment *ret);
void segment_clear(Segment *segment);

/* Each does its work once, and loads what it depends on. The tree comes with all the others. */
int segment_load_index(Segment *segment);
int segment_load_sources(Segment *segment);
int segment_load_frames(Segment *segment);
int segment_load_tree(Segment *segment);

/* These replace the array's content. Rows need the sources, and have stacks if the tree is loaded.
 * A wait comes as a plain interval, as far as it has got. */
int segment_read_rows(Segment *segment, const Part *part, Rows *rows);
int segment_read_lives(Segment *segment, const Part *part, StoredLives *lives);
int segment_read_function_totals(Segment *segment, const Part *part, FunctionTotals *totals);

/* Compares every checksum, up to the first damage. It decodes only the index, so it is quick. */
int segment_check_checksums(Segment *segment);
/* The same for one part. */
int segment_check_part(Segment *segment, const Part *part);
/* Reads everything, and returns the number of samples that are whole. */
int segment_verify(Segment *segment, uint64_t *ret_samples);

bool segment_has_part(const Segment *segment, PartKind kind, uint32_t event);
/* How many batches its journal had, and how far open waits have got. */
uint32_t segment_journal_batches(const Segment *segment);
nsec_t segment_until(const Segment *segment);

/* A sample with what its source says, and no more. */
Sample segment_sample(Segment *segment, uint32_t source);
Life segment_life(Segment *segment, const StoredLife *life);

static inline bool segment_is_sealed(const Segment *segment) {
    return segment->header.flags & SEGMENT_SEALED;
}

static inline bool segment_is_thinned(const Segment *segment) {
    return segment->header.flags & SEGMENT_THINNED;
}
