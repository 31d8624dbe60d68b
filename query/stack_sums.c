#include "query/stack_sums.h"

enum {
    WORD_BITS = 64
};

void stack_sums_clear(StackSums *sums) {
    array_clear(&sums->reached);
    array_clear(&sums->sums);
    array_clear(&sums->unordered);
    array_clear(&sums->marks);
    array_clear(&sums->slots);
}

static uint64_t bit_of(uint32_t node) {
    return (uint64_t)1 << node % WORD_BITS;
}

static uint32_t *mark(StackSums *sums, uint32_t node) {
    uint64_t *word = &sums->marks.items[node / WORD_BITS];
    if (!(*word & bit_of(node)))
        sums->slots.items[node] = 0;
    *word |= bit_of(node);
    return &sums->slots.items[node];
}

int stack_sums_add(StackSums *sums, const Tree *tree, uint32_t node, uint32_t group,
                   const Amount *amount) {
    if (sums->marks.count == 0 && (ARRAY_RESERVE(&sums->slots, tree->count) < 0 ||
                                   ARRAY_EXTEND(&sums->marks, tree->count / WORD_BITS + 1) < 0))
        return -ENOMEM;
    uint32_t *link = mark(sums, node);
    if (*link != 0 && sums->unordered.items[*link - 1].group == group) {
        amount_add(&sums->unordered.items[*link - 1].amount, amount);
        return 0;
    }
    if (ARRAY_PUSH(&sums->unordered, (StackSum){*amount, group, *link}) < 0)
        return -ENOMEM;
    *link = sums->unordered.count;
    return 0;
}

/* A parent comes before its children, so one pass from the end finds all. Returns how many nodes
 * are marked. */
static size_t mark_ancestors(StackSums *sums, const Tree *tree) {
    size_t count = 0;
    for (size_t word = sums->marks.count; word-- > 0;)
        for (uint64_t left = sums->marks.items[word]; left != 0; count++) {
            uint32_t node = word * WORD_BITS + (WORD_BITS - 1 - __builtin_clzll(left));
            mark(sums, tree->items[node].parent);
            left = sums->marks.items[word] & (bit_of(node) - 1);
        }
    return count;
}

static void take_node(StackSums *sums, const Tree *tree, uint32_t node) {
    uint32_t *slots = sums->slots.items, id = sums->reached.count++;
    for (uint32_t link = slots[node]; link != 0; link = sums->unordered.items[link - 1].node) {
        const StackSum *sum = &sums->unordered.items[link - 1];
        sums->sums.items[sums->sums.count++] = (StackSum){sum->amount, sum->group, id};
    }
    slots[node] = id;
    sums->reached.items[id] = (Node){slots[tree->items[node].parent], tree->items[node].frame};
}

int stack_sums_finish(StackSums *sums, const Tree *tree) {
    size_t count = mark_ancestors(sums, tree);
    sums->reached.count = sums->sums.count = 0;
    if (ARRAY_RESERVE(&sums->reached, count) < 0 ||
        ARRAY_RESERVE(&sums->sums, sums->unordered.count) < 0)
        return -ENOMEM;
    for (size_t word = 0; word < sums->marks.count; word++)
        for (uint64_t left = sums->marks.items[word]; left != 0; left &= left - 1)
            take_node(sums, tree, word * WORD_BITS + __builtin_ctzll(left));
    sums->marks.count = sums->unordered.count = 0;
    return 0;
}
