#include "store/sum_writer.h"

#include <sys/stat.h>

#include "base/file.h"
#include "store/sum.h"
#include "store/sum_segment.h"

typedef struct SumWriter {
    int folder_fd, output;
    const atomic_bool *stop;
    uint64_t room;
    SumSegment segment;
    ARRAY(SumMember) members;
    Table events; /* SumEvent by name */
    Buffer outlines;
} SumWriter;

static void sum_writer_clear(SumWriter *writer) {
    sum_segment_clear(&writer->segment);
    array_clear(&writer->members);
    table_clear(&writer->events);
    buffer_clear(&writer->outlines);
}

static SumEvent *note_event(SumWriter *writer, const char *name, nsec_t first, nsec_t last) {
    ssize_t index = table_intern(&writer->events, name);
    if (index < 0)
        return NULL;
    SumEvent *event = table_value(&writer->events, index);
    event->name = table_key(&writer->events, index);
    range_include(&event->first, &event->last, first, last);
    return event;
}

static int write_segment(SumWriter *writer) {
    return sum_segment_write(&writer->segment, writer->output, &writer->room);
}

/* Clears the input, so that it and the writing of a segment do not take memory together. */
static int add_segment(SumWriter *writer, Segment *input, bool is_of_sum) {
    if (writer->stop && atomic_load(writer->stop))
        return -ECANCELED;
    int r = segment_load_tree(input);
    if (r == 0 && !sum_segment_can_take(&writer->segment, input))
        r = write_segment(writer);
    ARRAY_FOREACH(stats, &input->index.stats) {
        SumEvent *event = note_event(writer, input->index.events.items[stats->event].name,
                                     stats->first, stats->last);
        if (r < 0 || !event)
            return r ?: -ENOMEM;
        int lacks = sum_segment_add(&writer->segment, input, is_of_sum, stats, &event->bound);
        if (lacks < 0)
            return lacks;
        event->lacks |= lacks | (event->bound > INT64_MAX ? SUM_LACKS_ALL : 0);
    }
    if (r < 0 || input->damage || !segment_is_sealed(input))
        return r ?: -EBADMSG;
    segment_clear(input);
    return sum_segment_is_full(&writer->segment) ? write_segment(writer) : 0;
}

static int add_member(SumWriter *writer, StoreFile file, Segment *segment) {
    int r = segment_load_index(segment);
    if (r < 0 || segment->damage || segment->index.parts.count == 0)
        return r ?: -EBADMSG;
    uint64_t start = segment->offset + sizeof(SegmentHeader);
    size_t size = segment->index.parts.items[0].offset - start;
    SumMember member = {file, segment->offset, writer->outlines.bytes.count, segment->header};
    uint8_t *outline = buffer_extend(&writer->outlines, size);
    if (!outline || ARRAY_PUSH(&writer->members, member) < 0)
        return -ENOMEM;
    return pread(segment->fd, outline, size, (off_t)start) == (ssize_t)size ? 0 : -EBADMSG;
}

static int add_file(SumWriter *writer, uint64_t number) {
    CLEANUP(closep)
    int fd = openat(writer->folder_fd, store_file_name(number).text, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return negative_errno();
    StoreFile file = {number, status.st_size};
    int r = file.size > 0 ? 0 : -EBADMSG;
    for (uint64_t offset = 0; r == 0 && offset < file.size;) {
        CLEANUP(segment_clear) Segment segment;
        r = segment_open(fd, file.size, offset, &segment)
                ?: add_member(writer, file, &segment) ?: add_segment(writer, &segment, false);
        offset = segment.end;
    }
    return r;
}

static int add_sum(SumWriter *writer, const SumFile *file) {
    CLEANUP(sum_clear) Sum sum = SUM_EMPTY;
    size_t earlier_outlines = writer->outlines.bytes.count;
    int r = sum_open(writer->folder_fd, file, &sum) ?: sum_read_outlines(&sum, &writer->outlines);
    ARRAY_FOREACH(member, &sum.members) {
        member->outline_offset += earlier_outlines;
        r = r ?: ARRAY_PUSH(&writer->members, *member);
    }
    for (size_t i = 0; r == 0 && i < sum.events.count; i++) {
        const SumEvent *theirs = &sum.events.items[i];
        SumEvent *event = note_event(writer, theirs->name, theirs->first, theirs->last);
        if (!event)
            return -ENOMEM;
        event->lacks |= theirs->lacks;
    }
    for (uint64_t offset = SUM_FIRST_SEGMENT; r == 0 && sum_has_segment_at(&sum, offset);) {
        CLEANUP(segment_clear) Segment segment;
        r = sum_open_segment(&sum, offset, &segment) ?: add_segment(writer, &segment, true);
        offset = segment.end;
    }
    return r;
}

static int write_manifest(SumWriter *writer, uint64_t offset) {
    CLEANUP(payload_clear) Payload manifest = {0};
    buffer_append(&manifest.data, writer->members.items, writer->members.count * sizeof(SumMember));
    layout_write(&sum_event_layout, writer->events.values, writer->events.count, &manifest);
    const Buffer *outlines = &writer->outlines, *list = &manifest.data;
    if (list->failed)
        return -ENOMEM;
    if (outlines->bytes.count + list->bytes.count > MIN(writer->room, FORMAT_MAX_PAYLOAD) ||
        writer->members.count > SUM_MAX_MEMBERS)
        return -EFBIG;
    SumHeader header = {
        .version = SUM_VERSION,
        .member_count = writer->members.count,
        .outlines_offset = offset,
        .outlines_checksum = format_checksum(outlines->bytes.items, outlines->bytes.count),
        .manifest_offset = offset + outlines->bytes.count,
        .manifest_checksum = format_checksum(list->bytes.items, list->bytes.count),
    };
    memcpy(header.magic, SUM_MAGIC, sizeof(header.magic));
    header.checksum = format_checksum(&header, offsetof(SumHeader, checksum));
    return file_write_all(writer->output, outlines->bytes.items, outlines->bytes.count)
               ?: file_write_all(writer->output, list->bytes.items, list->bytes.count)
               ?: (lseek(writer->output, 0, SEEK_SET) < 0 ? negative_errno() : 0)
               ?: file_write_all(writer->output, &header, sizeof(header));
}

int sum_write(int folder_fd, const SumFiles *inputs, int output, const SealOptions *options,
              size_t *ret_input) {
    uint64_t max_size = MAX(options->max_size ?: UINT64_MAX, sizeof(SumHeader));
    CLEANUP(sum_writer_clear)
    SumWriter writer = {folder_fd, output, options->stop, max_size - sizeof(SumHeader),
                        .events = STRING_TABLE_OF(SumEvent)};
    int r = sum_segment_init(&writer.segment)
                ?: file_write_all(output, &(SumHeader){0}, sizeof(SumHeader));
    for (size_t i = 0; r == 0 && i < inputs->count; i++) {
        const SumFile *input = &inputs->items[ *ret_input = i];
        r = input->level == 0 ? add_file(&writer, input->first) : add_sum(&writer, input);
    }
    return r ?: write_segment(&writer) ?: write_manifest(&writer, max_size - writer.room);
}
