#include "formats/hprof/addresses.h"

#define WORDS_PER_PAGE 7
#define WORD_SPAN ((uint64_t)64 * ADDRESS_GRAIN)
#define PAGE_SPAN (WORDS_PER_PAGE * WORD_SPAN)

#define PAGES_PER_REGION 512
#define REGION_SPAN (PAGES_PER_REGION * PAGE_SPAN)
#define MAX_REGIONS (1 << 19)

/* A cache line. */
struct AddressPage {
    uint64_t words[WORDS_PER_PAGE];
    uint64_t first; /* the number of its first object */
};

/* Few enough to stay in the cache. */
typedef struct Region {
    uint32_t pages[PAGES_PER_REGION]; /* their indexes plus 1, or 0 */
} Region;

Addresses addresses_of_none(void) {
    return (Addresses){TABLE_OF(uint64_t, Region)};
}

void addresses_clear(Addresses *addresses) {
    table_clear(&addresses->regions);
    array_clear(&addresses->pages);
    addresses->last_region = NULL;
}

static uint32_t *slot_of(Addresses *addresses, uint64_t address, bool may_add) {
    uint64_t key = address / REGION_SPAN;
    if (key != addresses->last_key || !addresses->last_region)
        addresses->last_region = may_add ? table_ensure(&addresses->regions, &key)
                                         : table_get(&addresses->regions, &key);
    addresses->last_key = key;
    Region *region = addresses->last_region;
    return region ? &region->pages[address % REGION_SPAN / PAGE_SPAN] : NULL;
}

static const AddressPage *page_of(Addresses *addresses, uint64_t address) {
    const uint32_t *slot = slot_of(addresses, address, false);
    return slot && *slot ? &addresses->pages.items[*slot - 1] : NULL;
}

static size_t word_of(uint64_t address) {
    return address % PAGE_SPAN / WORD_SPAN;
}

static uint64_t bit_of(uint64_t address) {
    return 1ULL << address % WORD_SPAN / ADDRESS_GRAIN;
}

int addresses_add(Addresses *addresses, uint64_t address) {
    if (addresses->regions.count == MAX_REGIONS || addresses->count == NO_OBJECT)
        return -E2BIG;
    uint32_t *slot = slot_of(addresses, address, true);
    if (!slot || (!*slot && ARRAY_PUSH(&addresses->pages, (AddressPage){0}) < 0))
        return -ENOMEM;
    *slot = *slot ?: addresses->pages.count;
    uint64_t *word = &addresses->pages.items[*slot - 1].words[word_of(address)];
    addresses->count += !(*word & bit_of(address));
    addresses->all_bits |= address;
    *word |= bit_of(address);
    return 0;
}

static uint32_t count_words(const AddressPage *page, size_t words) {
    uint32_t count = 0;
    for (size_t i = 0; i < words; i++)
        count += __builtin_popcountll(page->words[i]);
    return count;
}

void addresses_number(Addresses *addresses) {
    uint32_t count = 0;
    ARRAY_FOREACH(page, &addresses->pages) {
        page->first = count;
        count += count_words(page, WORDS_PER_PAGE);
    }
}

uint32_t addresses_find(Addresses *addresses, uint64_t address) {
    const AddressPage *page =
        address && address % ADDRESS_GRAIN == 0 ? page_of(addresses, address) : NULL;
    size_t word = word_of(address);
    if (!page || !(page->words[word] & bit_of(address)))
        return NO_OBJECT;
    return page->first + count_words(page, word) +
           __builtin_popcountll(page->words[word] & (bit_of(address) - 1));
}

uint32_t addresses_gap(Addresses *addresses, uint64_t address) {
    uint64_t mask = -(bit_of(address) << 1);
    for (uint64_t at = address - address % WORD_SPAN, words = 0; words <= WORDS_PER_PAGE;
         words++, at += WORD_SPAN, mask = UINT64_MAX) {
        const AddressPage *page = page_of(addresses, at);
        uint64_t later = page ? page->words[word_of(at)] & mask : 0;
        if (later)
            return at + (uint64_t)__builtin_ctzll(later) * ADDRESS_GRAIN - address;
    }
    return 0;
}
