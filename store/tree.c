#include "store/tree.h"

void tree_sum_weights(const Tree *tree, uint64_t *weights) {
    for (size_t i = tree->count; i-- > 1;) {
        uint64_t *of_parent = &weights[tree->items[i].parent];
        if (__builtin_add_overflow(*of_parent, weights[i], of_parent))
            *of_parent = UINT64_MAX;
    }
}

enum {
    GRADE_BITS = 5,
    GRADE_COUNT = 64 << GRADE_BITS,
};

unsigned weight_grade(uint64_t weight) {
    unsigned shift = 63 - __builtin_clzll(weight | 1 << GRADE_BITS) - GRADE_BITS;
    return (shift << GRADE_BITS) + (unsigned)(weight >> shift);
}

/* The lowest grade that can stay, given that a node which stays may gain a marker. */
static unsigned lowest_grade_kept(const Tree *tree, const uint64_t *weights, size_t max_nodes,
                                  uint32_t *lightest_child) {
    int64_t change[GRADE_COUNT] = {0};
    for (size_t i = 0; i < tree->count; i++)
        lightest_child[i] = GRADE_COUNT;
    for (size_t i = tree->count - 1; i > 0; i--) {
        unsigned grade = weight_grade(weights[i]);
        uint32_t *of_parent = &lightest_child[tree->items[i].parent];
        *of_parent = MIN(*of_parent, grade);
        change[grade]++;
        if (lightest_child[i] < grade) {
            change[grade]++;
            change[lightest_child[i]]--;
        }
    }
    int64_t kept = 2;
    unsigned grade = GRADE_COUNT;
    while (grade > 0 && (kept += change[grade - 1]) <= (int64_t)max_nodes)
        grade--;
    return grade;
}

int tree_prune(Tree *tree, uint64_t *weights, size_t max_nodes, uint32_t pruned_frame,
               uint32_t *map) {
    Node *nodes = tree->items;
    tree_sum_weights(tree, weights);
    unsigned lowest = lowest_grade_kept(tree, weights, max_nodes, map);

    CLEANUP(freep) uint32_t *marker_of = calloc(tree->count, sizeof(*marker_of));
    if (!marker_of)
        return -ENOMEM;
    uint32_t count = 1;
    map[0] = 0;
    for (size_t i = 1; i < tree->count; i++) {
        Node node = {map[nodes[i].parent], nodes[i].frame};
        if (node.parent != 0 && nodes[node.parent].frame == pruned_frame) {
            map[i] = node.parent;
        } else if (weight_grade(weights[i]) >= lowest && node.frame != pruned_frame) {
            nodes[map[i] = count++] = node;
        } else {
            if (marker_of[node.parent] == 0)
                nodes[marker_of[node.parent] = count++] = (Node){node.parent, pruned_frame};
            map[i] = marker_of[node.parent];
        }
    }
    tree->count = count;
    return 0;
}
