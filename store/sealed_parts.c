#include "store/sealed_parts.h"

#include "base/file.h"
#include "store/frame_order.h"

static int compare_frame_ids(const void *left, const void *right, void *frames) {
    const Frame *frame = frames;
    return frame_compare(&frame[*(const uint32_t *)left], &frame[*(const uint32_t *)right]);
}

int sealed_sort_frames(Segment *segment, uint32_t *new_ids) {
    size_t count = segment->frames.count;
    CLEANUP(freep) uint32_t *order = calloc(count + 1, sizeof(*order));
    CLEANUP(freep) Frame *sorted = calloc(count + 1, sizeof(*sorted));
    if (!order || !sorted)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof(*order), compare_frame_ids, segment->frames.items);
    for (size_t i = 0; i < count; i++) {
        sorted[i] = segment->frames.items[order[i]];
        new_ids[order[i]] = i;
    }
    for (size_t i = 1; i < segment->tree.count; i++)
        segment->tree.items[i].frame = new_ids[segment->tree.items[i].frame];
    if (count > 0)
        memcpy(segment->frames.items, sorted, count * sizeof(*sorted));
    return 0;
}

void sealed_add_dictionary(const Segment *segment, Batch *batch) {
    Payload *payload = &batch->payload;
    layout_write(&process_layout, segment->processes.items, segment->processes.count, payload);
    layout_write(&cgroup_layout, segment->cgroups.items, segment->cgroups.count, payload);
    layout_write(&label_layout, segment->labels.items, segment->labels.count, payload);
    layout_write(&source_layout, segment->sources.items, segment->sources.count, payload);
    batch_add_part(batch, (Part){.kind = PART_SOURCES, .event = PART_ANY_EVENT});
    layout_write(&frame_layout, segment->frames.items, segment->frames.count, payload);
    batch_add_part(batch, (Part){.kind = PART_FRAMES, .event = PART_ANY_EVENT});
}

int sealed_write(Batch *batch, SegmentHeader header, int output, uint64_t *room) {
    CLEANUP(buffer_clear) Buffer head = {0};
    int r = batch_finish(batch, &head);
    if (r < 0)
        return r;
    const Buffer *parts = &batch->parts;
    header.size = sizeof(header) + head.bytes.count + parts->bytes.count;
    header.samples = 0;
    index_summarize(&batch->index, &header);
    segment_header_finish(&header);
    if (header.size > *room)
        return -EFBIG;
    *room -= header.size;
    return file_write_all(output, &header, sizeof(header))
               ?: file_write_all(output, head.bytes.items, head.bytes.count)
               ?: file_write_all(output, parts->bytes.items, parts->bytes.count);
}
