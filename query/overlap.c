#include "query/overlap.h"

#include "query/episodes.h"

void overlap_clear(Overlap *overlap) {
    table_clear(&overlap->hosts);
    ARRAY_FOREACH(places, &overlap->by_host)
        array_clear(places);
    array_clear(&overlap->by_host);
    array_clear(&overlap->preceding);
}

SegmentPlace segment_place(const Segment *segment, const OpenStore *store, size_t store_index,
                           uint64_t file) {
    return (SegmentPlace){
        .store = store_index,
        .file = file,
        .offset = segment->offset,
        .header = segment->header,
        .is_in_folder = store->is_folder,
        .is_import =
            (store->is_folder && segment->index.spans.count == 0) || segment_lacks_times(segment),
    };
}

int overlap_add(Overlap *overlap, const Segment *segment, const SegmentPlace *place) {
    ARRAY_FOREACH(host, &segment->index.hosts) {
        ssize_t id = table_intern(&overlap->hosts, *host);
        if (id < 0 || ARRAY_EXTEND(&overlap->by_host, id + 1) < 0 ||
            ARRAY_PUSH(&overlap->by_host.items[id], *place) < 0)
            return -ENOMEM;
    }
    return 0;
}

static bool is_same_segment(const SegmentHeader *a, const SegmentHeader *b) {
    return a->flags & SEGMENT_SEALED && a->flags == b->flags && a->uptime == b->uptime &&
           memcmp(a->boot_id, b->boot_id, sizeof(a->boot_id)) == 0 && a->samples == b->samples &&
           a->first == b->first && a->last == b->last;
}

/* Two imports add up, as they do within one store, but a copy of one does not. */
static bool precedes(const SegmentPlace *a, const SegmentPlace *b) {
    if (a->store == b->store ||
        (a->is_import && b->is_import && !is_same_segment(&a->header, &b->header)) ||
        a->header.first >= b->header.last || b->header.first >= a->header.last)
        return false;
    int order = COMPARE(b->header.flags & SEGMENT_THINNED, a->header.flags & SEGMENT_THINNED)
                    ?: COMPARE(b->is_in_folder, a->is_in_folder) ?: COMPARE(a->store, b->store);
    return order < 0;
}

static bool is_listed(const SegmentPlaces *places, const SegmentPlace *place) {
    ARRAY_FOREACH(known, places)
        if (known->store == place->store && known->file == place->file &&
            known->offset == place->offset)
            return true;
    return false;
}

int overlap_find(Overlap *overlap, const Segment *segment, const SegmentPlace *place) {
    overlap->preceding.count = 0;
    ARRAY_FOREACH(host, &segment->index.hosts) {
        ssize_t id = table_find(&overlap->hosts, *host);
        if (id < 0)
            continue;
        ARRAY_FOREACH(other, &overlap->by_host.items[id]) {
            if (!precedes(other, place) || is_listed(&overlap->preceding, other))
                continue;
            if (is_same_segment(&other->header, &place->header))
                return 1;
            if (ARRAY_PUSH(&overlap->preceding, *other) < 0)
                return -ENOMEM;
        }
    }
    return 0;
}
