#include "store/retention.h"

#define BLOCK_SIZE (4 * KIB)

uint64_t retention_charge(uint64_t size) {
    return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

uint64_t retention_used(const Catalog *catalog) {
    uint64_t used = 0;
    ARRAY_FOREACH(entry, catalog)
        used += retention_charge(entry->size);
    return used;
}

CatalogEntry *retention_next_to_thin(const Catalog *catalog, uint64_t max_size) {
    CatalogEntry *oldest = NULL;
    uint64_t whole = 0;
    ARRAY_FOREACH(entry, catalog)
        if (entry->header.flags == SEGMENT_SEALED && !entry->is_stuck) {
            oldest = oldest ?: entry;
            whole += retention_charge(entry->size);
        }
    return whole > retention_room_in_full(max_size) ? oldest : NULL;
}

size_t retention_expired(const Catalog *catalog, nsec_t max_age, nsec_t now,
                         const SegmentHeader *boot) {
    const SegmentHeader *later = boot;
    nsec_t age = 0;
    for (size_t i = catalog->count; i > 0; i--) {
        const SegmentHeader *header = &catalog->items[i - 1].header;
        if (header->version == 0)
            continue;
        bool is_same_boot = memcmp(header->boot_id, later->boot_id, sizeof(header->boot_id)) == 0;
        nsec_t between = MAX(later->uptime - (is_same_boot ? header->uptime : 0), 0);
        age = between > INT64_MAX - age ? INT64_MAX : age + between;
        if (age > max_age && now - header->last > max_age)
            return i;
        later = header;
    }
    return 0;
}
