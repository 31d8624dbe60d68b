#include "store/subset.h"

/* A place in the order is a stratum, a node and an index, from the high bits down. */
enum {
    INDEX_BITS = 20,
    NODE_BITS = 20,
    DIGIT_BITS = 10,
    DIGITS = 1 << DIGIT_BITS,
};

void subset_clear(Subset *subset) {
    array_clear(&subset->candidates);
    array_clear(&subset->leaders);
    array_clear(&subset->order);
}

static uint32_t index_of(uint64_t place) {
    return place % SUBSET_MAX_CANDIDATES;
}

/* A radix sort, as qsort() would take longer than all the rest of reading a segment. Returns
 * whichever of the two arrays has the result. */
static uint64_t *sort_places(uint64_t *places, uint64_t *spare, size_t count, uint64_t used_bits) {
    for (unsigned shift = INDEX_BITS; shift < 64 && used_bits >> shift; shift += DIGIT_BITS) {
        uint32_t starts[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(places[i] >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[starts[(places[i] >> shift) % DIGITS]++] = places[i];
        uint64_t *sorted = spare;
        spare = places;
        places = sorted;
    }
    return places;
}

/* SplitMix64. */
static uint64_t random_below(uint64_t *state, uint64_t limit) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (uint64_t)((unsigned __int128)(bits ^ bits >> 31) * limit >> 64);
}

static void choose_leader(Subset *subset, const uint64_t *run, size_t length, uint64_t value,
                          uint64_t *seed) {
    const Candidate *candidates = subset->candidates.items;
    uint64_t mark = random_below(seed, value);
    size_t chosen = 0;
    while (chosen + 1 < length && mark >= candidates[index_of(run[chosen])].value)
        mark -= candidates[index_of(run[chosen++])].value;
    for (size_t i = 0; i < length; i++)
        subset->leaders.items[index_of(run[i])] = index_of(run[chosen]);
}

/* What one run overshoots, the next falls short, so that runs are as many as was asked for. */
static void cut_runs(Subset *subset, const uint64_t *order, size_t count, uint64_t seed) {
    const Candidate *candidates = subset->candidates.items;
    uint64_t value = 0, filled = 0;
    for (size_t start = 0, end = 1; end <= count; end++) {
        const Candidate *last = &candidates[index_of(order[end - 1])];
        bool ends_stratum = end == count || order[end] >> (INDEX_BITS + NODE_BITS) != last->stratum;
        value += last->value;
        filled += last->value;
        if (filled < last->run_value && !ends_stratum)
            continue;
        choose_leader(subset, order + start, end - start, value, &seed);
        filled = ends_stratum ? 0 : filled - last->run_value;
        value = 0;
        start = end;
    }
}

int subset_draw(Subset *subset, uint64_t seed) {
    size_t count = subset->candidates.count, light = 0;
    if (ARRAY_RESERVE(&subset->order, 2 * count + 1) < 0 || !subset->order.items ||
        ARRAY_EXTEND(&subset->leaders, count) < 0)
        return -ENOMEM;
    uint64_t *places = subset->order.items, used_bits = 0;
    for (size_t i = 0; i < count; i++) {
        const Candidate *candidate = &subset->candidates.items[i];
        subset->leaders.items[i] = i;
        if (candidate->value >= candidate->run_value)
            continue;
        places[light] =
            ((uint64_t)candidate->stratum << NODE_BITS | candidate->node) << INDEX_BITS | i;
        used_bits |= places[light++];
    }
    cut_runs(subset, sort_places(places, places + count, light, used_bits), light, seed);
    subset->candidates.count = 0;
    return 0;
}
