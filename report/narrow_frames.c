#include "report/narrow_frames.h"

#include <math.h>

/* Stacks that are this deep leave as much in each counter by chance as makes a frame wide. */
#define DEEP_STACK 100
#define MAX_COUNTER_BITS 22
/* Widths are whole parts, rounded up, since a sum of floats would lose its small terms. */
#define PARTS_OF_WHOLE (1 << 30)
#define LOOK_AHEAD 16
/* In place of a node's new id, with its nearest ancestor's that is kept. */
#define IS_CUT (1U << 31)

typedef struct Path {
    uint32_t hash; /* and in the end the node's new id */
    uint32_t width;
} Path;

typedef struct Sieve {
    const Profile *whole;
    Path *paths; /* by node */
    uint32_t *counters;
    unsigned counter_bits;
} Sieve;

void wide_profile_clear(WideProfile *wide) {
    array_clear(&wide->profile.nodes);
    array_clear(&wide->profile.entries);
}

static uint32_t *counter_of(const Sieve *sieve, size_t node) {
    return &sieve->counters[sieve->paths[node].hash >> (32 - sieve->counter_bits)];
}

static void count_paths(const Sieve *sieve, const uint32_t *name_ids) {
    const Profile *whole = sieve->whole;
    const Node *nodes = whole->nodes.items;
    Path *paths = sieve->paths;
    for (size_t i = 1; i < whole->nodes.count; i++) {
        uint64_t mixed = (uint64_t)paths[nodes[i].parent].hash << 32 | name_ids[nodes[i].frame];
        mixed = (mixed + 1) * 0x9e3779b97f4a7c15;
        paths[i].hash = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 >> 32;
    }
    double part = fmax((double)whole->coverage.value, 1) / PARTS_OF_WHOLE;
    ARRAY_FOREACH(entry, &whole->entries)
        paths[entry->node].width += (uint32_t)ceil((double)entry->amount.value / part);
    for (size_t i = whole->nodes.count; i-- > 1;) {
        __builtin_prefetch(counter_of(sieve, i - MIN(i, (size_t)LOOK_AHEAD)));
        paths[nodes[i].parent].width += paths[i].width;
        uint32_t *counter = counter_of(sieve, i);
        *counter = MIN((uint64_t)*counter + paths[i].width, (uint64_t)UINT32_MAX);
    }
}

static int keep_wide_nodes(const Sieve *sieve, uint32_t least, Tree *kept) {
    const Tree *nodes = &sieve->whole->nodes;
    Path *paths = sieve->paths;
    int r = ARRAY_PUSH(kept, (Node){0});
    for (size_t i = 1; r == 0 && i < nodes->count; i++) {
        __builtin_prefetch(counter_of(sieve, MIN(i + LOOK_AHEAD, nodes->count - 1)));
        uint32_t parent = paths[nodes->items[i].parent].hash;
        bool is_wide = !(parent & IS_CUT) && *counter_of(sieve, i) >= least;
        paths[i].hash = is_wide ? kept->count : parent | IS_CUT;
        r = is_wide ? ARRAY_PUSH(kept, (Node){parent, nodes->items[i].frame}) : 0;
    }
    return r;
}

/* Each kept node has two places: for its own samples and for its rest. */
static int move_entries(const Sieve *sieve, WideProfile *wide) {
    Tree *kept = &wide->profile.nodes;
    ProfileEntries *entries = &wide->profile.entries;
    CLEANUP(freep) uint32_t *latest = calloc(2 * kept->count + 1, sizeof(*latest)); /* plus 1 */
    if (!latest)
        return -ENOMEM;
    ARRAY_FOREACH(entry, &sieve->whole->entries) {
        bool is_cut = sieve->paths[entry->node].hash & IS_CUT;
        uint32_t node = sieve->paths[entry->node].hash & ~IS_CUT;
        uint32_t *place = &latest[2 * node + is_cut];
        if (*place > 0 && *place <= entries->count) {
            ProfileEntry *last = &entries->items[*place - 1];
            if (last->group == entry->group) {
                amount_add(&last->amount, &entry->amount);
                continue;
            }
            node = last->node;
        } else if (is_cut) {
            if (ARRAY_PUSH(kept, (Node){node, wide->rest_frame}) < 0)
                return -ENOMEM;
            node = kept->count - 1;
        }
        if (ARRAY_PUSH(entries, (ProfileEntry){entry->group, node, entry->amount}) < 0)
            return -ENOMEM;
        *place = entries->count;
    }
    return 0;
}

int narrow_frames_drop(const Profile *whole, const uint32_t *name_ids, double min_share,
                       WideProfile *ret) {
    *ret = (WideProfile){*whole, whole->frames.count};
    ret->profile.nodes = (Tree){0};
    ret->profile.entries = (ProfileEntries){0};
    unsigned bits = (unsigned)fmin(ceil(log2(DEEP_STACK / min_share)), MAX_COUNTER_BITS);
    CLEANUP(freep) Path *paths = calloc(whole->nodes.count, sizeof(*paths));
    CLEANUP(freep) uint32_t *counters = calloc((size_t)1 << bits, sizeof(*counters));
    if (!paths || !counters)
        return -ENOMEM;
    Sieve sieve = {whole, paths, counters, bits};
    count_paths(&sieve, name_ids);
    return keep_wide_nodes(&sieve, (uint32_t)(min_share * PARTS_OF_WHOLE), &ret->profile.nodes)
               ?: move_entries(&sieve, ret);
}
