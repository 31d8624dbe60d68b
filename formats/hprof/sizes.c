#include "formats/hprof/sizes.h"

#define GAPS_PER_CLASS 1000
#define MAX_ALIGNMENT 256
/* Beyond its fields a class has at most a few that are hidden, and padding against contention. */
#define MAX_SURPLUS 512

/* With a compressed class pointer, with compact headers, and with a whole pointer before and from
 * JDK 23. The first is the usual one, and wins a tie. */
static const HeapLayout layouts[HEAP_LAYOUT_COUNT] = {
    {12, 16, 4}, {12, 16, 8}, {8, 12, 4},  {8, 12, 8},
    {16, 24, 4}, {16, 24, 8}, {16, 20, 4}, {16, 20, 8},
};

static uint64_t align(uint64_t size, unsigned alignment) {
    return (size + alignment - 1) & -(uint64_t)alignment;
}

static HeapLayout layout_of(size_t number, const Addresses *addresses) {
    HeapLayout layout = layouts[number];
    layout.alignment = 1U << __builtin_ctzll(addresses->all_bits | MAX_ALIGNMENT);
    return layout;
}

static uint64_t predict(const HeapLayout *layout, const HeapClass *class, uint32_t length) {
    uint64_t element = hprof_type_size(class->element_type, layout->reference);
    uint64_t size = element ? align(layout->array_header, element) + element * length
                            : layout->header + class->primitive_size +
                                  (uint64_t) class->slot_count * layout->reference;
    /* A stack has a bit for each place that a reference could have. */
    if (class->words_end)
        size = align(size, 8) +
               8 * (length + align((uint64_t)length * (layout->reference == 4 ? 2 : 1), 64) / 64);
    return align(size, layout->alignment);
}

void heap_sizes_observe(HeapSizes *sizes, Addresses *addresses, HeapClass *class, uint64_t address,
                        uint32_t length) {
    uint32_t gap = class->gaps_seen < GAPS_PER_CLASS ? addresses_gap(addresses, address) : 0;
    if (gap == 0)
        return;
    if (class->gaps_seen++ == 0 || gap < class->least_gap) {
        class->least_gap = gap;
        class->least_gap_count = 0;
    }
    class->least_gap_count += gap == class->least_gap;
    for (size_t i = 0; i < HEAP_LAYOUT_COUNT; i++) {
        HeapLayout layout = layout_of(i, addresses);
        sizes->votes[i] += predict(&layout, class, length) == gap;
    }
}

/* Where garbage was left out, the few instances of a class may all be followed by a hole. No hole
 * is smaller than a header and a length. */
static bool is_gap_its_size(const HeapLayout *layout, const HeapClass *class, uint64_t predicted) {
    uint64_t least_hole = align(layout->array_header, layout->alignment);
    return class->gaps_seen > 0 && (class->least_gap < predicted + least_hole ||
                                    (class->least_gap <= predicted + MAX_SURPLUS &&
                                     class->least_gap_count > MAX(class->gaps_seen / 2, 2)));
}

void heap_sizes_settle(HeapSizes *sizes, const Addresses *addresses, HeapClasses *classes) {
    size_t best = 0;
    for (size_t i = 0; i < HEAP_LAYOUT_COUNT; i++)
        best = sizes->votes[i] > sizes->votes[best] ? i : best;
    sizes->layout = layout_of(best, addresses);
    for (size_t i = 0; i < classes->classes.count; i++) {
        HeapClass *class = heap_class(classes, i);
        uint64_t predicted = predict(&sizes->layout, class, 0);
        class->instance_size =
            is_gap_its_size(&sizes->layout, class, predicted) ? class->least_gap : predicted;
    }
}

uint64_t heap_size_of(const HeapSizes *sizes, const HeapClass *class, uint32_t length) {
    return class->element_type || class->words_end ? predict(&sizes->layout, class, length)
                                                   : class->instance_size;
}

uint64_t heap_size_of_class(const HeapSizes *sizes, const HeapClasses *classes,
                            const HeapClass *meta, const HeapClass *class) {
    uint64_t size = meta->instance_size;
    for (size_t i = 0; i < class->static_count; i++) {
        const HeapField *field = &classes->fields.items[class->first_field + i];
        /* A dump adds some, such as <resolved_references>. */
        size += field->name[0] == '<' ? 0 : hprof_type_size(field->type, sizes->layout.reference);
    }
    return align(size, sizes->layout.alignment);
}
