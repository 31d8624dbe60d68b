#include "formats/hprof/records.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/units.h"

/* No record but an array is longer: a class has at most 65,535 fields, and a name as many bytes. */
#define MAX_RECORD_SIZE (2 * MIB)
#define READ_SIZE (256 * KIB)
#define MAGIC "JAVA PROFILE 1.0."

enum {
    TAG_TEXT = 0x01,
    TAG_LOAD_CLASS = 0x02,
    TAG_DUMP = 0x0c,
    TAG_DUMP_SEGMENT = 0x1c,
    TAG_DUMP_END = 0x2c,

    TAG_LAST_ROOT = 0x08,
    TAG_CLASS = 0x20,
    TAG_INSTANCE,
    TAG_OBJECT_ARRAY,
    TAG_PRIMITIVE_ARRAY,
    TAG_UNKNOWN_ROOT = 0xff,
};

static uint64_t offset_of(const HprofFile *file) {
    return file->window_offset + file->ahead.offset;
}

static void refill(HprofFile *file, size_t wanted) {
    size_t left = cursor_left(&file->ahead), size = MAX(wanted, READ_SIZE);
    file->window_offset = offset_of(file);
    if (left > 0)
        memmove(file->window.bytes.items, file->ahead.data + file->ahead.offset, left);
    file->window.bytes.count = left;
    uint8_t *room = buffer_extend(&file->window, size - left);
    int got = room ? gzread(file->input, room, size - left) : 0;
    file->ahead = cursor_of(file->window.bytes.items, left + MAX(got, 0));
}

/* Brings the next bytes into the window, as far as the file has them. */
static inline Cursor *ahead(HprofFile *file, size_t size) {
    if (cursor_left(&file->ahead) < size && !file->ahead.failed)
        refill(file, MIN(size, MAX_RECORD_SIZE));
    return &file->ahead;
}

static inline uint64_t number(HprofFile *file, size_t size) {
    return cursor_big_endian(ahead(file, size), size);
}

static void skip(HprofFile *file, uint64_t size) {
    while (size > cursor_left(&file->ahead) && !file->ahead.failed) {
        size -= cursor_left(&file->ahead);
        cursor_seek(&file->ahead, file->ahead.size);
        if (cursor_left(ahead(file, 1)) == 0)
            cursor_fail(&file->ahead);
    }
    cursor_bytes(&file->ahead, size);
}

int hprof_open(HprofFile *file, int fd, Error *error) {
    CLEANUP(closep) int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (own < 0 || lseek(own, 0, SEEK_SET) < 0)
        return error_set(error, negative_errno(), "cannot read it twice, as is needed: %m");
    *file = (HprofFile){gzdopen(own, "r")};
    if (!file->input)
        return error_out_of_memory(error);
    (void)TAKE_FD(own);
    const char *version = startswith(cursor_string(ahead(file, sizeof(MAGIC) + 1)), MAGIC);
    if (!version)
        return error_set(error, -EBADMSG, "it is no HPROF heap dump");
    if (!streq(version, "1") && !streq(version, "2"))
        return error_set(error, -EBADMSG, "it is not a HotSpot JVM's dump, but perhaps Android's");
    file->id_size = number(file, 4);
    file->time = number(file, 8);
    return file->id_size == 4 || file->id_size == 8
               ? 0
               : hprof_corrupt(file, "its header is wrong", error);
}

void hprof_close(HprofFile *file) {
    if (file->input)
        gzclose(file->input);
    buffer_clear(&file->window);
    *file = (HprofFile){0};
}

int hprof_corrupt(const HprofFile *file, const char *problem, Error *error) {
    return error_set(error, -EBADMSG, "it is corrupt at byte %" PRIu64 ": %s", file->record_offset,
                     problem);
}

static int explain_end(const HprofFile *file, Error *error) {
    int code;
    const char *reason = gzerror(file->input, &code);
    if (file->window.failed)
        return error_out_of_memory(error);
    if (code != Z_OK && code != Z_BUF_ERROR)
        return error_set(error, -EBADMSG, "it cannot be read beyond byte %" PRIu64 ": %s",
                         offset_of(file), strrchr(reason, ':') ? strrchr(reason, ':') + 2 : reason);
    return error_set(error, -EBADMSG,
                     "it is cut short at byte %" PRIu64
                     "; was its disk full, or is it still being written?",
                     offset_of(file));
}

/* It does not say how long it is. */
static int read_class(HprofFile *file, HprofRecord *record, Error *error) {
    Cursor body = *ahead(file, MAX_RECORD_SIZE / 2 + 7 * file->id_size);
    size_t start = body.offset, id_size = file->id_size;
    cursor_bytes(&body, 6 * id_size + 4);
    if (cursor_big_endian(&body, 2) != 0)
        return hprof_corrupt(file, "a class has constants, which HotSpot never writes", error);
    for (size_t statics = cursor_big_endian(&body, 2); statics > 0; statics--) {
        cursor_bytes(&body, id_size);
        unsigned size = hprof_type_size(cursor_u8(&body), id_size);
        if (size == 0 && !body.failed)
            return hprof_corrupt(file, "a static field has no known type", error);
        cursor_bytes(&body, size);
    }
    cursor_bytes(&body, cursor_big_endian(&body, 2) * (id_size + 1));
    record->body = cursor_slice(&file->ahead, body.failed ? UINT64_MAX : body.offset - start);
    return 1;
}

static int read_root(HprofFile *file, unsigned tag, HprofRecord *record) {
    /* What follows the id, by tag. A global reference of JNI's has a second id. */
    static const uint8_t rest[TAG_LAST_ROOT + 1] = {0, 0, 8, 8, 4, 0, 4, 0, 8};
    record->kind = HPROF_ROOT;
    record->other = tag == TAG_UNKNOWN_ROOT ? 0 : tag;
    skip(file, tag == 1 ? file->id_size : rest[record->other]);
    return 1;
}

static int read_in_dump(HprofFile *file, HprofRecord *record, Error *error) {
    unsigned tag = number(file, 1), id_size = file->id_size;
    record->id = number(file, id_size);
    if (tag == TAG_UNKNOWN_ROOT || (tag > 0 && tag <= TAG_LAST_ROOT))
        return read_root(file, tag, record);
    if (tag < TAG_CLASS || tag > TAG_PRIMITIVE_ARRAY)
        return hprof_corrupt(file, "a record of the heap has no known kind", error);
    record->kind = HPROF_CLASS + tag - TAG_CLASS;
    (void)number(file, 4); /* its stack trace */
    if (tag == TAG_CLASS)
        return read_class(file, record, error);
    if (tag == TAG_INSTANCE) {
        record->other = number(file, id_size);
        uint64_t size = number(file, 4);
        if (size > MAX_RECORD_SIZE)
            return hprof_corrupt(file, "an object is too large", error);
        record->body = cursor_slice(ahead(file, size), size);
        return 1;
    }
    record->length = number(file, 4);
    record->other = number(file, tag == TAG_OBJECT_ARRAY ? id_size : 1);
    unsigned size = tag == TAG_OBJECT_ARRAY ? id_size : hprof_type_size(record->other, 0);
    file->unread = (uint64_t)record->length * size;
    return size > 0 ? 1 : hprof_corrupt(file, "an array has no known type", error);
}

/* Returns 0 for a record that is of no use. */
static int read_outside_dump(HprofFile *file, HprofRecord *record, Error *error) {
    unsigned tag = number(file, 1);
    (void)number(file, 4); /* its time */
    uint64_t size = number(file, 4);
    if (tag == TAG_DUMP || tag == TAG_DUMP_SEGMENT) {
        if (file->has_dump && !file->is_in_dump)
            return hprof_corrupt(file, "a second dump follows the first", error);
        file->segment_end = offset_of(file) + size;
        file->is_in_dump = tag == TAG_DUMP_SEGMENT;
        file->has_dump = true;
        return 0;
    }
    file->is_in_dump &= tag != TAG_DUMP_END;
    if (tag != TAG_TEXT && tag != TAG_LOAD_CLASS) {
        file->unread = size;
        return 0;
    }
    if (size > MAX_RECORD_SIZE)
        return hprof_corrupt(file, "a name is too long", error);
    record->body = cursor_slice(ahead(file, size), size);
    record->kind = tag == TAG_TEXT ? HPROF_TEXT : HPROF_CLASS_NAME;
    cursor_bytes(&record->body, tag == TAG_TEXT ? 0 : 4);
    record->id = cursor_big_endian(&record->body, file->id_size);
    if (tag == TAG_LOAD_CLASS && cursor_bytes(&record->body, 4))
        record->other = cursor_big_endian(&record->body, file->id_size);
    return record->body.failed ? hprof_corrupt(file, "a record is too short", error) : 1;
}

int hprof_read(HprofFile *file, HprofRecord *ret, Error *error) {
    int r = 0;
    while (r == 0) {
        skip(file, file->unread);
        file->unread = 0;
        file->record_offset = offset_of(file);
        bool is_in_segment = file->record_offset < file->segment_end;
        int code = Z_OK;
        if (!is_in_segment && cursor_left(ahead(file, 1)) == 0 && gzerror(file->input, &code))
            return file->has_dump && !file->is_in_dump && !file->ahead.failed && code == Z_OK
                       ? 0
                       : explain_end(file, error);
        *ret = (HprofRecord){0};
        r = (is_in_segment ? read_in_dump : read_outside_dump)(file, ret, error);
        if (file->ahead.failed)
            return explain_end(file, error);
        if (r > 0 && is_in_segment && offset_of(file) + file->unread > file->segment_end)
            return hprof_corrupt(file, "a record runs past the end of its segment", error);
    }
    return r;
}

uint64_t hprof_read_element(HprofFile *file) {
    file->unread -= file->id_size;
    return number(file, file->id_size);
}
