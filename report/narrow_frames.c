#include "report/narrow_frames.h"

#include <math.h>

/* Stacks that are 50 frames deep leave 1/80,000 of the whole in each counter by chance. */
#define COUNTER_BITS 22
#define LOOK_AHEAD 16
/* In place of a node's new id, with its nearest ancestor's that is kept. */
#define IS_CUT (1U << 31)

typedef struct Path {
    uint32_t hash; /* and in the end the node's new id */
    uint32_t width;
} Path;

void wide_profile_clear(WideProfile *wide) {
    array_clear(&wide->profile.nodes);
    array_clear(&wide->profile.entries);
}

static uint32_t counter_of(const Path *path) {
    return path->hash >> (32 - COUNTER_BITS);
}

/* Widths are whole steps, rounded up, since a sum of floats would lose its small parts. */
static void count_paths(const Profile *whole, const uint32_t *name_ids, double step, Path *paths,
                        uint32_t *counters) {
    const Node *nodes = whole->nodes.items;
    size_t count = whole->nodes.count;
    for (size_t i = 1; i < count; i++) {
        uint64_t mixed =
            ((uint64_t)paths[nodes[i].parent].hash << 32 | name_ids[nodes[i].frame]) + 1;
        mixed *= 0x9e3779b97f4a7c15;
        paths[i].hash = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 >> 32;
    }
    ARRAY_FOREACH(entry, &whole->entries)
        paths[entry->node].width += (uint32_t)ceil((double)entry->amount.value / step);
    for (size_t i = count; i-- > 1;) {
        __builtin_prefetch(&counters[counter_of(&paths[i - MIN(i, (size_t)LOOK_AHEAD)])]);
        paths[nodes[i].parent].width += paths[i].width;
        uint32_t *counter = &counters[counter_of(&paths[i])];
        *counter = MIN((uint64_t)*counter + paths[i].width, (uint64_t)UINT32_MAX);
    }
}

static int keep_wide(const Profile *whole, const uint32_t *counters, uint32_t least, Path *paths,
                     WideProfile *wide) {
    Tree *kept = &wide->profile.nodes;
    int r = ARRAY_PUSH(kept, (Node){0});
    for (size_t i = 1; r == 0 && i < whole->nodes.count; i++) {
        Node node = whole->nodes.items[i];
        __builtin_prefetch(
            &counters[counter_of(&paths[MIN(i + LOOK_AHEAD, whole->nodes.count - 1)])]);
        uint32_t parent = paths[node.parent].hash;
        bool is_wide = !(parent & IS_CUT) && counters[counter_of(&paths[i])] >= least;
        paths[i].hash = is_wide ? kept->count : parent | IS_CUT;
        r = is_wide ? ARRAY_PUSH(kept, (Node){parent, node.frame}) : 0;
    }
    CLEANUP(freep) uint32_t *rests = calloc(kept->count + 1, sizeof(*rests));
    if (r < 0 || !rests || ARRAY_RESERVE(&wide->profile.entries, whole->entries.count) < 0)
        return -ENOMEM;
    ARRAY_FOREACH(entry, &whole->entries) {
        uint32_t id = paths[entry->node].hash, *rest = &rests[id & ~IS_CUT];
        if (id & IS_CUT && *rest == 0) {
            *rest = kept->count;
            r = ARRAY_PUSH(kept, (Node){id & ~IS_CUT, wide->rest_frame});
        }
        if (r < 0 ||
            ARRAY_PUSH(&wide->profile.entries,
                       (ProfileEntry){entry->group, id & IS_CUT ? *rest : id, entry->amount}) < 0)
            return -ENOMEM;
    }
    return 0;
}

int narrow_frames_drop(const Profile *whole, const uint32_t *name_ids, double min_share,
                       WideProfile *ret) {
    const double steps = 1 << 30;
    *ret = (WideProfile){*whole, whole->frames.count};
    ret->profile.nodes = (Tree){0};
    ret->profile.entries = (ProfileEntries){0};
    CLEANUP(freep) Path *paths = calloc(whole->nodes.count, sizeof(*paths));
    CLEANUP(freep) uint32_t *counters = calloc((size_t)1 << COUNTER_BITS, sizeof(*counters));
    if (!paths || !counters)
        return -ENOMEM;
    count_paths(whole, name_ids, fmax((double)whole->coverage.value, 1) / steps, paths, counters);
    return keep_wide(whole, counters, (uint32_t)(min_share * steps), paths, ret);
}
