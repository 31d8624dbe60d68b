/* The selected samples, summed by stack and by group. Of a gauge, only the latest reading in the
 * window counts, for each process or cgroup. */
#pragma once

#include "query/query.h"
#include "store/tree.h"

#define PROFILE_DEFAULT_MAX_NODES 1000000
/* Of a profile whose stacks must all be whole. */
#define PROFILE_MAX_WHOLE_NODES 20000000

typedef struct Profile Profile;

/* Takes what was summed so far, which the profile then forgets. Frames and groups keep their
 * ids, and a part has no coverage. Returns 1 to take further parts, 0 for no more, or -ENOMEM. */
typedef int (*ProfileDrain)(void *context, const Profile *part);

typedef struct ProfileOptions {
    const Key *keys; /* to group by: at most KEYS_MAX */
    size_t key_count;
    bool without_stacks; /* only groups are wanted, which is much faster */
    size_t max_nodes;    /* 0: the default */
    bool with_lines;     /* else frames that differ only in those are one */
    ProfileDrain drain;  /* or NULL; spares a tree that outgrows its cap the pruning */
    void *drain_context;
    size_t max_groups; /* 0: any number. With more, the query fails with -E2BIG */
    /* A long window gives a subset of the stacks, unless the query is exact: see query/estimate.h.
     * None is pruned, and beyond PROFILE_MAX_WHOLE_NODES the query fails with -EFBIG. */
    bool may_estimate;
} ProfileOptions;

typedef struct ProfileGroup {
    const char *values[KEYS_MAX]; /* one for each key; "" where the samples have none */
    Amount amount;
} ProfileGroup;

/* The samples of one group whose stack ends at one node. Node 0 has those with no frame to show.
 * In an estimate, several can have the same group and node. */
typedef struct ProfileEntry {
    uint32_t group, node;
    Amount amount;
} ProfileEntry;

typedef ARRAY(ProfileEntry) ProfileEntries;

struct Profile {
    /* Every `name` is set, as reports show it. A frame without a symbol has an `address` too. One
     * name can come in several kinds, modules and builds. Frame 0 is the root's, and unused. */
    ARRAY(Frame) frames;
    Tree nodes;
    ARRAY(ProfileGroup) groups; /* in no order; without keys, one unless nothing was selected */
    ProfileEntries entries;
    uint64_t pruned_value; /* what lies in FRAME_NAME_PRUNED; totals are still exact */
    Coverage coverage;     /* also owns the strings */
};

int query_profile(const Query *query, const ProfileOptions *options, Profile *ret, Error *error);
void profile_clear(Profile *profile);
