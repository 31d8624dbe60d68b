#include "daemon/kernel/sideband.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"

enum {
    RING_DATA_SIZE = 128 << 10, /* a whole number of pages of any size */
    RECORD_MAX_SIZE = 8192
};

static size_t ring_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE) + RING_DATA_SIZE;
}

int sideband_ring_map(SidebandRing *ring, int event_fd) {
    void *page = mmap(NULL, ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, event_fd, 0);
    if (page == MAP_FAILED)
        return negative_errno();
    ring->page = page;
    return 0;
}

void sideband_ring_unmap(SidebandRing *ring) {
    if (ring->page)
        munmap(TAKE_PTR(ring->page), ring_size());
}

static uint64_t ring_head(const SidebandRing *ring) {
    return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

bool sideband_ring_is_empty(const SidebandRing *ring) {
    return !ring->page || ring_head(ring) == ring->page->data_tail;
}

static void ring_copy(const SidebandRing *ring, uint64_t position, void *out, size_t size) {
    const uint8_t *data = (const uint8_t *)ring->page + ring->page->data_offset;
    size_t offset = position % ring->page->data_size;
    size_t before_wrap = MIN(size, ring->page->data_size - offset);
    memcpy(out, data + offset, before_wrap);
    memcpy((uint8_t *)out + before_wrap, data, size - before_wrap);
}

static void parse_mapping(Cursor *body, SidebandEvent *event) {
    event->type = SIDEBAND_MAPPING;
    event->pid = cursor_u32(body);
    event->tid = cursor_u32(body);
    event->address = cursor_u64(body);
    event->size = cursor_u64(body);
    event->file_offset = cursor_u64(body);
    uint32_t major = cursor_u32(body), minor = cursor_u32(body);
    event->device = makedev(major, minor);
    event->inode = cursor_u64(body);
    event->generation = cursor_u64(body);
    cursor_u64(body); /* protection and flags */
}

/* Reads all but the name, which follows. False for a record of no interest. */
static bool parse_fields(const struct perf_event_header *header, Cursor *body,
                         SidebandEvent *event) {
    switch (header->type) {
    case PERF_RECORD_MMAP2:
        parse_mapping(body, event);
        return true;
    case PERF_RECORD_COMM:
        event->type = SIDEBAND_EXEC;
        event->pid = cursor_u32(body);
        event->tid = cursor_u32(body);
        return header->misc & PERF_RECORD_MISC_COMM_EXEC;
    case PERF_RECORD_KSYMBOL:
        event->address = cursor_u64(body);
        event->size = cursor_u32(body);
        cursor_u16(body); /* BPF or a trampoline */
        event->type = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER
                          ? SIDEBAND_KERNEL_SYMBOL_REMOVED
                          : SIDEBAND_KERNEL_SYMBOL_ADDED;
        return true;
    case PERF_RECORD_LOST:
        event->type = SIDEBAND_LOST;
        cursor_u64(body); /* the event's id */
        event->size = cursor_u64(body);
        return true;
    default:
        return false;
    }
}

static void queue_record(SidebandQueue *queue, const struct perf_event_header *header,
                         const uint8_t *bytes) {
    Cursor record = cursor_of(bytes, header->size - sizeof(*header));
    Cursor body = cursor_slice(&record, record.size - sizeof(uint64_t));
    SidebandEvent event = {.time = (nsec_t)cursor_u64(&record)};
    if (!parse_fields(header, &body, &event) || body.failed || ARRAY_RESERVE(&queue->events, 1) < 0)
        return;
    event.sequence = ++queue->last_sequence;
    event.name = strdup(cursor_string(&body));
    if (!event.name)
        event = (SidebandEvent){.type = SIDEBAND_LOST, .time = event.time, .size = 1};
    queue->events.items[queue->events.count++] = event;
}

SidebandOutcome sideband_ring_read(SidebandRing *ring, SidebandQueue *queue) {
    if (sideband_ring_is_empty(ring))
        return SIDEBAND_QUIET;
    uint64_t head = ring_head(ring), used = head - ring->page->data_tail;
    struct perf_event_header header;
    for (uint64_t tail = ring->page->data_tail; tail < head; tail += header.size) {
        uint8_t bytes[RECORD_MAX_SIZE];
        ring_copy(ring, tail, &header, sizeof(header));
        if (header.size < sizeof(header))
            break;
        if (header.size <= sizeof(bytes)) {
            ring_copy(ring, tail + sizeof(header), bytes, header.size - sizeof(header));
            queue_record(queue, &header, bytes);
        }
    }
    __atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
    return used > ring->page->data_size / 4 ? SIDEBAND_NEWS : SIDEBAND_ROUTINE;
}

static int compare_events(const void *a, const void *b) {
    const SidebandEvent *left = a, *right = b;
    return left->time != right->time ? COMPARE(left->time, right->time)
                                     : COMPARE(left->sequence, right->sequence);
}

void sideband_queue_sort(SidebandQueue *queue) {
    if (queue->taken > 0) {
        for (size_t i = 0; i < queue->taken; i++)
            free(queue->events.items[i].name);
        queue->events.count -= queue->taken;
        memmove(queue->events.items, queue->events.items + queue->taken,
                queue->events.count * sizeof(SidebandEvent));
        queue->taken = 0;
    }
    ARRAY_SORT(&queue->events, compare_events);
}

const SidebandEvent *sideband_queue_take(SidebandQueue *queue, nsec_t until) {
    if (queue->taken == queue->events.count || queue->events.items[queue->taken].time > until)
        return NULL;
    return &queue->events.items[queue->taken++];
}

void sideband_queue_clear(SidebandQueue *queue) {
    ARRAY_FOREACH(event, &queue->events)
        free(event->name);
    array_clear(&queue->events);
    queue->taken = 0;
}
