#include "query/stack_sums.h"

enum {
    WORD_BITS = 64
};

void stack_sums_clear(StackSums *sums) {
    array_clear(&sums->reached);
    array_clear(&sums->sums);
    array_clear(&sums->added);
    array_clear(&sums->marks);
    array_clear(&sums->links);
}

static uint64_t bit_of(uint32_t node) {
    return (uint64_t)1 << node % WORD_BITS;
}

int stack_sums_add(StackSums *sums, uint32_t node, uint32_t group, const Amount *amount) {
    if (node / WORD_BITS >= sums->marks.count &&
        ARRAY_EXTEND(&sums->marks, node / WORD_BITS + 1) < 0)
        return -ENOMEM;
    sums->marks.items[node / WORD_BITS].reached |= bit_of(node);
    return ARRAY_PUSH(&sums->added, (StackSum){*amount, group, node});
}

/* A parent comes before its children, so one pass from the end finds all. Returns how many nodes
 * are reached. */
static size_t mark_ancestors(NodeMarks *marks, size_t words, const Tree *tree) {
    for (size_t word = words; word-- > 0;)
        for (uint64_t left = marks[word].reached; left != 0;) {
            uint32_t node = word * WORD_BITS + (WORD_BITS - 1 - __builtin_clzll(left));
            uint32_t parent = tree->items[node].parent;
            marks[parent / WORD_BITS].reached |= bit_of(parent);
            left = marks[word].reached & (bit_of(node) - 1);
        }
    size_t count = 0;
    for (size_t word = 0; word < words; word++) {
        marks[word].reached_before = count;
        count += __builtin_popcountll(marks[word].reached);
    }
    return count;
}

static uint32_t reached_id(const StackSums *sums, uint32_t node) {
    const NodeMarks *marks = &sums->marks.items[node / WORD_BITS];
    return marks->reached_before + __builtin_popcountll(marks->reached & (bit_of(node) - 1));
}

static void copy_reached(StackSums *sums, const Tree *tree) {
    for (size_t word = 0; word < sums->marks.count; word++)
        for (uint64_t left = sums->marks.items[word].reached; left != 0; left &= left - 1) {
            uint32_t id = word * WORD_BITS + __builtin_ctzll(left);
            Node node = tree->items[id];
            node.parent =
                node.parent + 1 == id ? sums->reached.count - 1 : reached_id(sums, node.parent);
            sums->reached.items[sums->reached.count++] = node;
        }
}

/* Chains each node's sums through their `node`, and then follows the chains. */
static void order_sums(StackSums *sums) {
    StackSum *added = sums->added.items;
    for (size_t i = 0; i < sums->added.count; i++) {
        uint32_t *link = &sums->links.items[reached_id(sums, added[i].node)];
        added[i].node = *link;
        *link = i + 1;
    }
    for (uint32_t node = 0; node < sums->links.count; node++) {
        StackSum *last = NULL;
        for (uint32_t link = sums->links.items[node]; link != 0; link = added[link - 1].node) {
            const StackSum *sum = &added[link - 1];
            if (!last || last->group != sum->group)
                *(last = &sums->sums.items[sums->sums.count++]) = (StackSum){{0}, sum->group, node};
            amount_add(&last->amount, &sum->amount);
        }
    }
}

int stack_sums_finish(StackSums *sums, const Tree *tree) {
    size_t count = mark_ancestors(sums->marks.items, sums->marks.count, tree);
    sums->reached.count = sums->sums.count = sums->links.count = 0;
    if (ARRAY_RESERVE(&sums->reached, count) < 0 || ARRAY_EXTEND(&sums->links, count) < 0 ||
        ARRAY_RESERVE(&sums->sums, sums->added.count) < 0)
        return -ENOMEM;
    copy_reached(sums, tree);
    order_sums(sums);
    sums->marks.count = sums->added.count = 0;
    return 0;
}
