/* A profile as people read it: frames of one name are one node, below a level for each key that it
 * was grouped by. It can hold a second profile, the base, to compare with. */
#pragma once

#include "query/profile.h"
#include "store/tree_builder.h"

/* Links are indexes. Node 0 is the root, so as a child or a sibling 0 means none. A parent's index
 * is below its children's. */
typedef struct CallNode {
    const char *name;
    const char *module;   /* or NULL */
    FrameKind kind : 8;   /* of the frames that it merges, the heaviest one's */
    bool is_group : 1;    /* the root, an app or another key's value: no frame */
    bool is_cut : 1;      /* inverted, and too light to have its callers: `self` holds them */
    bool is_rest : 1;     /* FRAME_NAME_PRUNED, for its parent's callees that are too narrow */
    uint16_t kind_weight; /* of that frame, roughly */
    uint32_t parent, first_child, next_sibling;
    uint64_t self, total;
    uint64_t base_self, base_total;
} CallNode;

/* A zeroed one is empty. It owns its strings. */
typedef struct CallTree {
    ARRAY(CallNode) nodes;
    Table names, modules;
    TreeBuilder shape; /* finds a child by its name */
} CallTree;

#define CALL_TREE_FINEST_SHARE (1.0 / 65536)

typedef struct CallTreeOptions {
    size_t key_count; /* how many of the profile's keys become levels */
    /* From the leaves to their callers. A node's `self` is then what has no further caller to
     * show. */
    bool inverted;
    bool is_base;
    double scale; /* for the values; 0 means 1 */
    /* If inverted, nodes under this share of the whole are not expanded: what is below counts as
     * their `self`. 0 means 1/65536. Else a large profile's narrower nodes may be left to one that
     * `is_rest`, and 0 keeps all. */
    double min_share;
} CallTreeOptions;

typedef enum CallOrder {
    CALL_ORDER_NAME,
    CALL_ORDER_TOTAL, /* largest first */
} CallOrder;

void call_tree_clear(CallTree *tree);
int call_tree_add(CallTree *tree, const Profile *profile, const CallTreeOptions *options);
/* Sets `first_child` and `next_sibling`. Call it once, after the last call_tree_add(). */
int call_tree_link(CallTree *tree, CallOrder order);

/* The index of a node's name in `names`. The root has none, and gives 0. */
uint32_t call_tree_name_id(const CallTree *tree, uint32_t index);

/* The node after `index` in depth-first order, or 0 at the end. Keeps *depth up to date. */
uint32_t call_tree_next(const CallTree *tree, uint32_t index, bool skip_children, size_t *depth);
