/* Finds a segment in its file, and reads its header, its index and its parts' bytes. What the parts
 * hold is for segment_content.c.
 *
 * Nothing is decompressed before its checksum has matched. A journal may be read while it grows, or
 * after a crash, so a last batch that is cut short or all zeros is its end and no damage. */
#include "store/segment_parts.h"

enum {
    SEARCH_STEP = 64 << 10
};

#define DAMAGE_CUT "the segment is cut short"
#define DAMAGE_CHECKSUM "a checksum does not match"
#define DAMAGE_MALFORMED "the data is malformed"

void segment_clear(Segment *segment) {
    index_clear(&segment->index);
    array_clear(&segment->processes);
    array_clear(&segment->cgroups);
    array_clear(&segment->labels);
    array_clear(&segment->sources);
    array_clear(&segment->wait_durations);
    array_clear(&segment->frames);
    array_clear(&segment->tree);
    stack_classes_clear(&segment->classes);
    text_pool_clear(&segment->texts);
    buffer_clear(&segment->stored);
    buffer_clear(&segment->payload);
    ZSTD_freeDCtx(TAKE_PTR(segment->zstd));
}

static void note_damage(Segment *segment, uint64_t offset, const char *reason) {
    if (!segment->damage) {
        segment->damage = reason;
        segment->damage_offset = offset;
    }
}

int segment_absorb_damage(Segment *segment, uint64_t offset, int r) {
    if (r == -EBADMSG)
        note_damage(segment, offset, DAMAGE_MALFORMED);
    return r == -EBADMSG ? 0 : r;
}

static bool is_in_file(const Segment *segment, uint64_t offset, uint64_t size) {
    return offset <= segment->file_size && size <= segment->file_size - offset;
}

static int read_bytes(Segment *segment, uint64_t offset, size_t size, Cursor *ret) {
    if (!is_in_file(segment, offset, size)) {
        note_damage(segment, offset, DAMAGE_CUT);
        return -EBADMSG;
    }
    segment->stored.bytes.count = 0;
    uint8_t *bytes = buffer_extend(&segment->stored, size);
    if (!bytes)
        return -ENOMEM;
    ssize_t got = TEMP_FAILURE_RETRY(pread(segment->fd, bytes, size, (off_t)offset));
    if (got != (ssize_t)size) {
        note_damage(segment, offset, got < 0 ? "the disk cannot read it" : DAMAGE_CUT);
        return -EBADMSG;
    }
    *ret = cursor_of(bytes, size);
    return 0;
}

static int read_checked(Segment *segment, uint64_t offset, size_t size, uint64_t checksum,
                        Cursor *ret) {
    int r = read_bytes(segment, offset, size, ret);
    if (r < 0 || format_checksum(ret->data, size) == checksum)
        return r;
    note_damage(segment, offset, DAMAGE_CHECKSUM);
    return -EBADMSG;
}

static int read_frame(Segment *segment, uint64_t offset, size_t size, uint64_t checksum,
                      Cursor *ret) {
    Cursor stored;
    int r = read_checked(segment, offset, size, checksum, &stored);
    if (r < 0)
        return r;
    unsigned long long content_size = ZSTD_getFrameContentSize(stored.data, size);
    if (content_size > FORMAT_MAX_PAYLOAD)
        return -EBADMSG;

    segment->payload.bytes.count = 0;
    uint8_t *content = buffer_extend(&segment->payload, content_size);
    if (!segment->zstd)
        segment->zstd = ZSTD_createDCtx();
    if (!content || !segment->zstd)
        return -ENOMEM;
    if (ZSTD_decompressDCtx(segment->zstd, content, content_size, stored.data, size) !=
        content_size)
        return -EBADMSG;
    *ret = cursor_of(content, content_size);
    return 0;
}

int segment_read_payload(Segment *segment, const Part *part, Cursor *ret) {
    if (part->batch >= segment->usable_batches)
        return -EBADMSG;
    return read_frame(segment, part->offset, part->size, part->checksum, ret);
}

/* After a power cut a file can end in blocks that were never written. */
static bool is_zero_from(Segment *segment, uint64_t offset) {
    for (Cursor bytes; offset < segment->file_size; offset += bytes.size) {
        if (read_bytes(segment, offset, MIN(segment->file_size - offset, (uint64_t)SEARCH_STEP),
                       &bytes) < 0)
            return false;
        if (bytes.data[0] != 0 || memcmp(bytes.data, bytes.data + 1, bytes.size - 1) != 0)
            return false;
    }
    return true;
}

static uint64_t find_next_segment(Segment *segment) {
    Cursor bytes;
    for (uint64_t offset = segment->offset + 1; is_in_file(segment, offset, FORMAT_MAGIC_SIZE);
         offset += bytes.size - (FORMAT_MAGIC_SIZE - 1)) {
        if (read_bytes(segment, offset, MIN(segment->file_size - offset, (uint64_t)SEARCH_STEP),
                       &bytes) < 0)
            break;
        const uint8_t *found = memmem(bytes.data, bytes.size, FORMAT_MAGIC, FORMAT_MAGIC_SIZE);
        if (found)
            return offset + (found - bytes.data);
    }
    return segment->file_size;
}

/* Returns 1 after a batch, and 0 at the end. A journal's last batch may be half written. */
static int read_batch(Segment *segment, uint64_t *offset) {
    bool may_be_torn = !segment_is_sealed(segment);
    BatchHeader header;
    Cursor bytes;
    if (may_be_torn && !is_in_file(segment, *offset, sizeof(header)))
        return 0;
    int r = read_bytes(segment, *offset, sizeof(header), &bytes);
    if (r < 0)
        return r;
    cursor_read(&bytes, &header, sizeof(header));
    if (header.index_size != ~header.index_size_complement ||
        header.index_size > FORMAT_MAX_PAYLOAD)
        return may_be_torn && is_zero_from(segment, *offset) ? 0 : -EBADMSG;
    uint64_t end = *offset + sizeof(header);
    if (may_be_torn && !is_in_file(segment, end, header.index_size))
        return 0;

    Index *index = &segment->index;
    Index before = *index;
    r = read_frame(segment, end, header.index_size, header.index_checksum, &bytes);
    if (r == 0)
        r = index_read(&bytes, &segment->texts, index);
    if (r < 0)
        return r;
    end += header.index_size;
    for (size_t i = before.parts.count; i < index->parts.count; i++) {
        index->parts.items[i].offset = end;
        index->parts.items[i].batch = segment->usable_batches;
        end += index->parts.items[i].size;
    }
    if (may_be_torn && end > segment->file_size) {
        index_rewind(index, &before);
        return 0;
    }
    segment->usable_batches++;
    *offset = end;
    return 1;
}

static void complete_header(Segment *segment) {
    SegmentHeader *header = &segment->header;
    header->first = header->last = 0;
    header->samples = 0;
    index_summarize(&segment->index, header);
}

int segment_load_index(Segment *segment) {
    if (segment->has_index)
        return 0;
    segment->has_index = true;
    uint64_t offset = segment->offset + sizeof(SegmentHeader);
    int r;
    do
        r = read_batch(segment, &offset);
    while (r > 0 && !segment_is_sealed(segment));
    if (!segment_is_sealed(segment))
        complete_header(segment);
    return segment_absorb_damage(segment, offset, MIN(r, 0));
}

bool segment_header_is_sound(const SegmentHeader *header) {
    bool is_sealed = header->flags & SEGMENT_SEALED;
    return header->version > 0 && header->first >= 0 && header->first <= header->last &&
           header->last <= STORE_MAX_TIME && header->uptime >= 0 &&
           header->uptime <= STORE_MAX_TIME && header->max_age >= 0 &&
           (is_sealed ? header->size > sizeof(*header) : header->flags == 0);
}

int segment_open(int fd, uint64_t file_size, uint64_t offset, Segment *ret) {
    *ret = (Segment){.fd = fd, .offset = offset, .end = file_size, .file_size = file_size};
    SegmentHeader header = {0};
    Cursor bytes;
    /* A journal that is being created is empty until its header is whole: one write brings more. */
    if (file_size == 0) {
        ret->has_index = true;
        return 0;
    }
    int r = read_bytes(ret, offset, sizeof(header), &bytes);
    if (r == 0)
        cursor_read(&bytes, &header, sizeof(header));
    else if (r != -EBADMSG)
        return r;

    bool is_intact = segment_header_is_intact(&header);
    if (is_intact && (header.version > FORMAT_VERSION || header.flags & ~SEGMENT_KNOWN_FLAGS)) {
        ret->header = header;
        return -EPROTONOSUPPORT;
    }
    if (!is_intact || !segment_header_is_sound(&header)) {
        ret->has_index = true;
        if (offset > 0 || !is_zero_from(ret, 0))
            note_damage(ret, offset, "the segment's header is damaged");
        ret->end = find_next_segment(ret);
        return 0;
    }

    ret->header = header;
    if (!segment_is_sealed(ret))
        return segment_load_index(ret);
    if (is_in_file(ret, offset, header.size))
        ret->end = offset + header.size;
    else
        note_damage(ret, file_size, DAMAGE_CUT);
    return 0;
}

int segment_open_outline(int fd, uint64_t file_size, uint64_t index_offset,
                         const SegmentHeader *header, uint64_t offset, Segment *ret) {
    *ret = (Segment){.fd = fd,
                     .offset = index_offset - sizeof(*header),
                     .file_size = file_size,
                     .header = *header};
    int r = segment_load_index(ret);
    ret->fd = -1;
    ret->offset = offset;
    ret->end = offset + header->size;
    return r;
}

int segment_check_part(Segment *segment, const Part *part) {
    Cursor stored;
    return segment_absorb_damage(
        segment, part->offset,
        read_checked(segment, part->offset, part->size, part->checksum, &stored));
}

int segment_check_checksums(Segment *segment) {
    int r = segment_load_index(segment);
    for (size_t i = 0; r == 0 && !segment->damage && i < segment->index.parts.count; i++)
        r = segment_check_part(segment, &segment->index.parts.items[i]);
    return r;
}

bool segment_has_part(const Segment *segment, PartKind kind, uint32_t event) {
    ARRAY_FOREACH(part, &segment->index.parts)
        if (part->kind == kind && part->event == event)
            return true;
    return false;
}

uint32_t segment_journal_batches(const Segment *segment) {
    if (segment_is_sealed(segment) && segment->index.infos.count > 0)
        return segment->index.infos.items[0].journal_batches;
    return segment->index.infos.count;
}

nsec_t segment_until(const Segment *segment) {
    size_t count = segment->usable_batches;
    return count > 0 ? segment->index.infos.items[count - 1].until : 0;
}
