/* Reads the records of an HPROF heap dump, plain or gzipped, from start to end. It holds a
 * megabyte of the file at a time, and passes over the values in primitive arrays. */
#pragma once

#include <zlib.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

typedef enum HprofType {
    HPROF_OBJECT = 2,
    HPROF_BOOLEAN = 4,
    HPROF_LONG = 11,
    HPROF_TYPE_COUNT,
} HprofType;

typedef enum HprofKind {
    HPROF_TEXT,            /* `body` has it */
    HPROF_CLASS_NAME,      /* `other` is the text's id */
    HPROF_ROOT,            /* `other` is the record's tag */
    HPROF_CLASS,           /* `body` has all from its superclass on */
    HPROF_INSTANCE,        /* `other` is its class, and `body` has its fields */
    HPROF_OBJECT_ARRAY,    /* `other` is its class; see hprof_read_element() */
    HPROF_PRIMITIVE_ARRAY, /* `other` is an HprofType */
} HprofKind;

typedef struct HprofRecord {
    HprofKind kind;
    uint64_t id, other;
    uint32_t length; /* of an array */
    Cursor body;     /* valid until the next record */
} HprofRecord;

typedef struct HprofFile {
    gzFile input;
    unsigned id_size;
    uint64_t time; /* in milliseconds since 1970 */

    Buffer window;
    Cursor ahead;           /* over the window */
    uint64_t window_offset; /* in the file */
    uint64_t record_offset, segment_end, unread;
    bool is_in_dump, has_dump;
} HprofFile;

/* From the file's start; `fd` is borrowed, and must be seekable. Fails with -EBADMSG. */
int hprof_open(HprofFile *file, int fd, Error *error);
/* Fits CLEANUP. */
void hprof_close(HprofFile *file);

/* Returns 1, or 0 at the end of a whole dump. */
int hprof_read(HprofFile *file, HprofRecord *ret, Error *error);
/* The next element of the object array that was just read, or 0 if the file ends. */
uint64_t hprof_read_element(HprofFile *file);

/* Words what is wrong with the last record, and returns -EBADMSG. */
int hprof_corrupt(const HprofFile *file, const char *problem, Error *error);

/* 0 for no type. */
static inline unsigned hprof_type_size(unsigned type, unsigned reference_size) {
    static const uint8_t sizes[HPROF_TYPE_COUNT] = {[HPROF_BOOLEAN] = 1, 2, 4, 8, 1, 2, 4, 8};
    return type == HPROF_OBJECT ? reference_size : type < HPROF_TYPE_COUNT ? sizes[type] : 0;
}
