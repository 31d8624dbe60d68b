#include "store/sum.h"

#include <sys/stat.h>

#include "base/file.h"

/* clang-format off */
const Layout sum_event_layout = {sizeof(SumEvent), FORMAT_MAX_RECORDS, {
    FIELD(TEXT, SumEvent, name),
    FIELD(NUMBER, SumEvent, lacks),
    FIELD(MILLISECOND, SumEvent, first),
    FIELD(MILLISECOND, SumEvent, last),
    FIELD(NUMBER, SumEvent, bound)}};
/* clang-format on */

_Static_assert(sizeof(SumHeader) == 56 && sizeof(SumMember) == 128, "they have no padding");

void sum_clear(Sum *sum) {
    closep(&sum->fd);
    array_clear(&sum->members);
    array_clear(&sum->events);
    text_pool_clear(&sum->texts);
}

static int read_checked(const Sum *sum, uint64_t start, uint64_t end, uint64_t checksum,
                        Buffer *out) {
    if (start > end || end - start > FORMAT_MAX_PAYLOAD)
        return -EBADMSG;
    uint8_t *bytes = buffer_extend(out, end - start);
    if (!bytes)
        return -ENOMEM;
    bool is_whole = TEMP_FAILURE_RETRY(pread(sum->fd, bytes, end - start, (off_t)start)) ==
                    (ssize_t)(end - start);
    return is_whole && format_checksum(bytes, end - start) == checksum ? 0 : -EBADMSG;
}

static int read_header(Sum *sum) {
    SumHeader *header = &sum->header;
    if (TEMP_FAILURE_RETRY(pread(sum->fd, header, sizeof(*header), 0)) != sizeof(*header) ||
        memcmp(header->magic, SUM_MAGIC, sizeof(header->magic)) != 0 ||
        header->checksum != format_checksum(header, offsetof(SumHeader, checksum)))
        return -EBADMSG;
    if (header->version != SUM_VERSION)
        return -EPROTONOSUPPORT;
    bool is_sound = header->member_count > 0 && header->member_count <= SUM_MAX_MEMBERS &&
                    header->outlines_offset >= sizeof(*header) &&
                    header->outlines_offset <= header->manifest_offset;
    return is_sound ? 0 : -EBADMSG;
}

static bool member_is_sound(const Sum *sum, const SumMember *member) {
    return segment_header_is_sound(&member->header) && member->header.flags & SEGMENT_SEALED &&
           member->outline_offset < sum->header.manifest_offset - sum->header.outlines_offset;
}

static int read_manifest(Sum *sum) {
    CLEANUP(buffer_clear) Buffer bytes = {0};
    int r = read_checked(sum, sum->header.manifest_offset, sum->size, sum->header.manifest_checksum,
                         &bytes)
                ?: ARRAY_EXTEND(&sum->members, sum->header.member_count);
    if (r < 0)
        return r;
    Cursor manifest = cursor_of(bytes.bytes.items, bytes.bytes.count);
    if (manifest.size < sum->members.count * sizeof(SumMember))
        return -EBADMSG;
    cursor_read(&manifest, sum->members.items, sum->members.count * sizeof(SumMember));
    if ((r = layout_read(&sum_event_layout, &manifest, &sum->texts, &sum->events)) < 0)
        return r;
    ARRAY_FOREACH(member, &sum->members)
        if (!member_is_sound(sum, member))
            return -EBADMSG;
    ARRAY_FOREACH(event, &sum->events)
        if (!event->name)
            return -EBADMSG;
    return 0;
}

int sum_open(int folder_fd, const SumFile *file, Sum *ret) {
    *ret =
        (Sum){.fd = openat(folder_fd, sum_file_name(file).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat status;
    if (ret->fd < 0 || fstat(ret->fd, &status) < 0)
        return negative_errno();
    ret->size = status.st_size;
    return read_header(ret) ?: read_manifest(ret);
}

size_t sum_count_files(const Sum *sum, const StoreFile *files, size_t count) {
    size_t matched = 0;
    ARRAY_FOREACH(member, &sum->members) {
        matched += member->offset == 0;
        if (matched == 0 || matched > count || files[matched - 1].number != member->file.number ||
            files[matched - 1].size != member->file.size)
            return 0;
    }
    return matched;
}

int sum_read_outlines(const Sum *sum, Buffer *outlines) {
    return read_checked(sum, sum->header.outlines_offset, sum->header.manifest_offset,
                        sum->header.outlines_checksum, outlines);
}

int sum_open_member(const Sum *sum, const SumMember *member, Segment *ret) {
    return segment_open_outline(sum->fd, sum->header.manifest_offset,
                                sum->header.outlines_offset + member->outline_offset,
                                &member->header, member->offset, ret);
}
