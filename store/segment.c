#include "store/segment.h"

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

/* Notes what a decoder found, and leaves only failures that are not damage. */
static int absorb_damage(Segment *segment, uint64_t offset, int r) {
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

static int read_part(Segment *segment, const Part *part, Cursor *ret) {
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
    return absorb_damage(segment, offset, MIN(r, 0));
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

typedef int (*PartLoader)(Segment *segment, Cursor *payload, void *context);

/* Later batches build on these parts, so damage to one ends the segment there. */
static int load_parts(Segment *segment, PartKind kind, PartLoader load, void *context) {
    ARRAY_FOREACH(part, &segment->index.parts) {
        if (part->kind != kind || part->batch >= segment->usable_batches)
            continue;
        Cursor payload;
        int r = read_part(segment, part, &payload);
        if (r == 0)
            r = load(segment, &payload, context);
        if (r < 0) {
            segment->usable_batches = part->batch;
            return absorb_damage(segment, part->offset, r);
        }
    }
    return 0;
}

static bool source_is_sound(const Segment *segment, const Source *source) {
    return source->event < segment->index.events.count &&
           source->host < segment->index.hosts.count &&
           source->process <= segment->processes.count &&
           source->cgroup <= segment->cgroups.count && source->label_count <= STORE_MAX_LABELS &&
           (uint64_t)source->first_label + source->label_count <= segment->labels.count;
}

static int load_sources(Segment *segment, Cursor *payload, void *context) {
    size_t known_labels = segment->labels.count, known_sources = segment->sources.count;
    TextPool *texts = &segment->texts;
    int r = layout_read(&process_layout, payload, texts, &segment->processes)
                ?: layout_read(&cgroup_layout, payload, texts, &segment->cgroups)
                ?: layout_read(&label_layout, payload, texts, &segment->labels)
                ?: layout_read(&source_layout, payload, texts, &segment->sources);
    for (size_t i = known_labels; r == 0 && i < segment->labels.count; i++)
        if (!segment->labels.items[i].key || !segment->labels.items[i].value)
            r = -EBADMSG;
    for (size_t i = known_sources; r == 0 && i < segment->sources.count; i++)
        if (!source_is_sound(segment, &segment->sources.items[i]))
            r = -EBADMSG;
    if (r < 0)
        segment->sources.count = known_sources;
    return r;
}

static int load_wait_ends(Segment *segment, Cursor *payload, void *context) {
    CLEANUP(array_clear) ARRAY(WaitEnd) ends = {0};
    int r = layout_read(&wait_end_layout, payload, &segment->texts, &ends);
    ARRAY_FOREACH(end, &ends) {
        if (end->wait >= FORMAT_MAX_WAITS || end->duration < 0 || end->duration > STORE_MAX_TIME)
            return -EBADMSG;
        if (ARRAY_EXTEND(&segment->wait_durations, end->wait + 1) < 0)
            return -ENOMEM;
        segment->wait_durations.items[end->wait] = end->duration + 1;
    }
    return r;
}

int segment_load_sources(Segment *segment) {
    if (segment->has_sources)
        return 0;
    segment->has_sources = true;
    return segment_load_index(segment)
               ?: load_parts(segment, PART_SOURCES, load_sources, NULL)
               ?: load_parts(segment, PART_WAIT_ENDS, load_wait_ends, NULL);
}

static int load_frames(Segment *segment, Cursor *payload, void *context) {
    size_t known = segment->frames.count;
    int r = layout_read(&frame_layout, payload, &segment->texts, &segment->frames);
    for (size_t i = known; i < segment->frames.count; i++)
        if (segment->frames.items[i].kind >= FRAME_KIND_COUNT) /* from a later release */
            segment->frames.items[i].kind = FRAME_JIT;
    return r;
}

int segment_load_frames(Segment *segment) {
    if (segment->has_frames)
        return 0;
    segment->has_frames = true;
    return segment_load_index(segment) ?: load_parts(segment, PART_FRAMES, load_frames, NULL);
}

static int load_nodes(Segment *segment, Cursor *payload, void *depths) {
    if (segment_is_sealed(segment))
        return tree_read(payload, segment->frames.count, &segment->tree, &segment->classes);
    return nodes_read(payload, segment->frames.count, &segment->tree, depths);
}

int segment_load_tree(Segment *segment) {
    if (segment->has_tree)
        return 0;
    segment->has_tree = true;
    CLEANUP(buffer_clear) Buffer depths = {0};
    PartKind kind = segment_is_sealed(segment) ? PART_TREE : PART_NODES;
    return ARRAY_PUSH(&segment->tree, (Node){0})
               ?: segment_load_sources(segment)
               ?: segment_load_frames(segment) ?: load_parts(segment, kind, load_nodes, &depths);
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

/* A journal's row for a wait has in `duration` what its start lost to rounding. */
static void resolve_waits(const Segment *segment, Rows *rows) {
    size_t kept = 0;
    ARRAY_FOREACH(row, rows) {
        if (row->wait) {
            nsec_t ended = row->wait < segment->wait_durations.count
                               ? segment->wait_durations.items[row->wait]
                               : 0;
            row->duration = ended ? MIN(ended - 1, STORE_MAX_TIME - row->time)
                                  : segment_until(segment) - row->time - row->duration;
            row->value = row->duration;
        }
        if (!row->wait || row->duration > 0)
            rows->items[kept++] = *row;
    }
    rows->count = kept;
}

int segment_read_rows(Segment *segment, const Part *part, Rows *rows) {
    RowContext context = {
        .events = segment->index.events.items,
        .sources = segment->sources.items,
        .source_count = segment->sources.count,
        .tree = segment->has_tree ? &segment->tree : NULL,
        .classes = &segment->classes,
    };
    Cursor payload;
    rows->count = 0;
    int r = read_part(segment, part, &payload) ?: rows_read(&payload, part, &context, rows);
    if (!segment_is_sealed(segment) && part->last == STORE_MAX_TIME)
        resolve_waits(segment, rows);
    return absorb_damage(segment, part->offset, r);
}

int segment_read_lives(Segment *segment, const Part *part, StoredLives *lives) {
    Cursor payload;
    lives->count = 0;
    int r = read_part(segment, part, &payload)
                ?: layout_read(&life_layout, &payload, &segment->texts, lives);
    ARRAY_FOREACH(life, lives) {
        life->cpu_time = (nsec_t)((uint64_t)life->cpu_time * (part->scale ?: 1));
        life->peak_memory *= part->scale ?: 1;
        life->ending = MIN(life->ending, (uint32_t)ENDING_UNKNOWN);
        if (life->host >= segment->index.hosts.count || life->process == 0 ||
            life->process > segment->processes.count || life->cgroup > segment->cgroups.count)
            r = -EBADMSG;
    }
    if (r < 0)
        lives->count = 0;
    return absorb_damage(segment, part->offset, r);
}

int segment_read_function_totals(Segment *segment, const Part *part, FunctionTotals *totals) {
    Cursor payload;
    totals->count = 0;
    int r = read_part(segment, part, &payload)
                ?: layout_read(&function_total_layout, &payload, &segment->texts, totals);
    ARRAY_FOREACH(total, totals) {
        total->total = (total->total + total->self) * part->scale;
        total->self *= part->scale;
        if (total->source >= segment->sources.count || total->frame > segment->frames.count)
            r = -EBADMSG;
    }
    if (r < 0)
        totals->count = 0;
    return absorb_damage(segment, part->offset, r);
}

int segment_check_part(Segment *segment, const Part *part) {
    Cursor stored;
    return absorb_damage(segment, part->offset,
                         read_checked(segment, part->offset, part->size, part->checksum, &stored));
}

int segment_check_checksums(Segment *segment) {
    int r = segment_load_index(segment);
    for (size_t i = 0; r == 0 && !segment->damage && i < segment->index.parts.count; i++)
        r = segment_check_part(segment, &segment->index.parts.items[i]);
    return r;
}

int segment_verify(Segment *segment, uint64_t *ret_samples) {
    CLEANUP(array_clear) Rows rows = {0};
    CLEANUP(array_clear) StoredLives lives = {0};
    CLEANUP(array_clear) FunctionTotals totals = {0};
    uint64_t samples = 0;
    int r = segment_load_tree(segment);
    for (size_t i = 0; r == 0 && i < segment->index.parts.count; i++) {
        const Part *part = &segment->index.parts.items[i];
        Cursor payload;
        if (part->kind == PART_LIVES) {
            r = segment_read_lives(segment, part, &lives);
        } else if (part->kind == PART_FUNCTION_TOTALS) {
            r = segment_read_function_totals(segment, part, &totals);
        } else if (part->kind >= PART_KIND_COUNT) {
            r = absorb_damage(segment, part->offset, read_part(segment, part, &payload));
        } else if (part->kind >= PART_SAMPLES) {
            r = segment_read_rows(segment, part, &rows);
            if (part->kind == PART_SAMPLES ||
                (part->kind == PART_STACK_TOTALS && segment_is_thinned(segment)))
                ARRAY_FOREACH(row, &rows)
                    samples += row->merged ?: 1;
        }
    }
    *ret_samples = samples;
    return r;
}

bool segment_has_part(const Segment *segment, PartKind kind, uint32_t event) {
    ARRAY_FOREACH(part, &segment->index.parts)
        if (part->kind == kind && part->event == event)
            return true;
    return false;
}

Sample segment_sample(Segment *segment, uint32_t source) {
    const Source *stored = &segment->sources.items[source];
    return (Sample){
        .event = &segment->index.events.items[stored->event],
        .host = segment->index.hosts.items[stored->host],
        .process = stored->process ? &segment->processes.items[stored->process - 1] : NULL,
        .cgroup = stored->cgroup ? &segment->cgroups.items[stored->cgroup - 1] : NULL,
        .tid = stored->tid,
        .cpu = ID_UNKNOWN,
        .thread = stored->thread,
        .labels = stored->label_count ? &segment->labels.items[stored->first_label] : NULL,
        .label_count = stored->label_count,
    };
}

Life segment_life(Segment *segment, const StoredLife *life) {
    return (Life){
        .host = segment->index.hosts.items[life->host],
        .process = &segment->processes.items[life->process - 1],
        .cgroup = life->cgroup ? &segment->cgroups.items[life->cgroup - 1] : NULL,
        .time = life->time,
        .ending = life->ending,
        .status = life->status,
        .cpu_time = life->cpu_time,
        .peak_memory = life->peak_memory,
        .count = life->count,
    };
}
