#include "daemon/processes/address_space.h"
#include "tests/unit/unit.h"

enum {
    PAGES = 64,
    PAGE = 4096,
    FILES = 3
};

typedef struct Page {
    bool mapped;
    MappedFile *file;
    uint64_t file_offset;
} Page;

static void assert_matches(const AddressSpace *space, const Page *pages) {
    for (uint64_t page = 0; page < PAGES; page++) {
        const Mapping *mapping = address_space_find(space, page * PAGE + 1);
        assert_int_equal(mapping != NULL, pages[page].mapped);
        if (!mapping)
            continue;
        assert_ptr_equal(mapping->file, pages[page].file);
        if (mapping->file)
            assert_int_equal(mapping->file_offset + page * PAGE - mapping->start,
                             pages[page].file_offset);
    }
}

/* Returns whether other code was there. */
static bool map_pages(Page *pages, const Mapping *mapping) {
    bool replaced = false;
    for (uint64_t address = mapping->start; address < mapping->end; address += PAGE) {
        Page *page = &pages[address / PAGE];
        Page next = {true, mapping->file, mapping->file_offset + address - mapping->start};
        replaced |= page->mapped && (page->file != next.file ||
                                     (next.file && page->file_offset != next.file_offset));
        *page = next;
    }
    return replaced;
}

static void agrees_with_a_page_table_and_leaves_snapshots_alone(void **state) {
    uint64_t seed = 4;
    MappedFile files[FILES] = {{.references = 1}, {.references = 1}, {.references = 1}};
    for (int round = 0; round < 300; round++) {
        AddressSpace *space = NULL, *snapshot = NULL;
        Page pages[PAGES] = {0}, snapshot_pages[PAGES] = {0};
        for (int step = 0; step < 40; step++) {
            uint64_t first = random_below(&seed, PAGES - 8), file = random_below(&seed, FILES + 1);
            Mapping mapping = {first * PAGE, (first + 1 + random_below(&seed, 8)) * PAGE,
                               (first + random_below(&seed, 2)) * PAGE,
                               file < FILES ? &files[file] : NULL};
            assert_int_equal(address_space_map(&space, &mapping), map_pages(pages, &mapping));
            assert_matches(space, pages);
            assert_matches(snapshot, snapshot_pages);
            if (random_below(&seed, 4) == 0) {
                address_space_unref(snapshot);
                snapshot = address_space_ref(space);
                memcpy(snapshot_pages, pages, sizeof(pages));
            }
        }
        address_space_unref(snapshot);
        address_space_unref(space);
        for (int file = 0; file < FILES; file++)
            assert_int_equal(files[file].references, 1);
    }
}

static void refuses_mappings_beyond_the_limit(void **state) {
    AddressSpace *space = NULL;
    int r = 0;
    for (uint64_t page = 0; r == 0 && page < 20000; page += 2)
        r = address_space_map(&space, &(Mapping){page * PAGE, (page + 1) * PAGE});
    assert_int_equal(r, -E2BIG);
    assert_in_range(space->mappings.count, 4000, (1 << CODE_RANGE_BITS) - 1);
    address_space_unref(space);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_page_table_and_leaves_snapshots_alone),
        cmocka_unit_test(refuses_mappings_beyond_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
