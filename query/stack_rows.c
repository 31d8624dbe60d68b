#include "query/stack_rows.h"

enum {
    WORD_BITS = 64
};

void stack_rows_clear(StackRows *rows) {
    array_clear(&rows->reached);
    array_clear(&rows->rows);
    array_clear(&rows->marks);
}

static uint64_t bit_of(uint32_t node) {
    return (uint64_t)1 << node % WORD_BITS;
}

int stack_rows_add(StackRows *rows, uint32_t node, uint32_t group, const Amount *amount) {
    if (node / WORD_BITS >= rows->marks.count &&
        ARRAY_EXTEND(&rows->marks, node / WORD_BITS + 1) < 0)
        return -ENOMEM;
    rows->marks.items[node / WORD_BITS].reached |= bit_of(node);
    return ARRAY_PUSH(&rows->rows, (StackRow){*amount, group, node});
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

static uint32_t reached_id(const StackRows *rows, uint32_t node) {
    const NodeMarks *marks = &rows->marks.items[node / WORD_BITS];
    return marks->reached_before + __builtin_popcountll(marks->reached & (bit_of(node) - 1));
}

static void copy_reached(StackRows *rows, const Tree *tree) {
    for (size_t word = 0; word < rows->marks.count; word++)
        for (uint64_t left = rows->marks.items[word].reached; left != 0; left &= left - 1) {
            uint32_t id = word * WORD_BITS + __builtin_ctzll(left);
            Node node = tree->items[id];
            node.parent =
                node.parent + 1 == id ? rows->reached.count - 1 : reached_id(rows, node.parent);
            rows->reached.items[rows->reached.count++] = node;
        }
}

int stack_rows_finish(StackRows *rows, const Tree *tree) {
    size_t count = mark_ancestors(rows->marks.items, rows->marks.count, tree);
    rows->reached.count = 0;
    if (ARRAY_RESERVE(&rows->reached, count) < 0)
        return -ENOMEM;
    copy_reached(rows, tree);
    ARRAY_FOREACH(row, &rows->rows)
        row->node = reached_id(rows, row->node);
    return 0;
}

void stack_rows_reset(StackRows *rows) {
    rows->marks.count = rows->rows.count = 0;
}
