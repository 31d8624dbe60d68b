/* Bounds how many events become samples, without biasing any total.
 *
 * Each CPU lays the amounts of its events (bytes, nanoseconds, faults) end to end, cuts that line
 * into strides, and picks one point at random in each. The event under a point is sampled, and
 * stands for the whole stride. One that is as long as a stride is always sampled, and stands for
 * itself. So a total is off by about one stride, and no periodic workload can hide in a gap.
 *
 * The stride is a share of what the bucket has seen in the current window, so the first events are
 * all sampled. Once a bucket of disk or fault has had its samples for the window the share is
 * larger, so that a burst costs little more. A storm that goes on costs half.
 *
 * Whether a stride is finished must not depend on where its point fell, or the estimate is biased.
 * So a sample counts against the window only at its stride's end. Only the debt for stack copies
 * can break that rule, by less than a stride. Events of very different size go to different
 * buckets, so that the large do not coarsen the small. */
#pragma once

#include "bpf/ring.h"

#define SUBSAMPLING_WINDOW 10000000000ULL
#define STORM_STRIDES 120 /* in the volume so far, which bounds the error of its total */
/* Growth is always on, so its strides never add up to less than this, and are longer in a storm. */
#define MIN_GROWTH_VOLUME (24 << 20)
#define GROWTH_STORM_FACTOR 4
#define CALL_BUCKETS 16
#define FREE_COPY_DEBT 1000000000ULL
#define MAX_COPY_DEBT 1700000000ULL

enum bucket_id {
    BUCKET_FAULT,
    BUCKET_ALLOC,
    BUCKET_DISK,                        /* by operation, small and large */
    BUCKET_WAIT = BUCKET_DISK + 6,      /* by length */
    BUCKET_FUTEX = BUCKET_WAIT + 4,     /* likewise */
    BUCKET_WAKEUP = BUCKET_FUTEX + 4,   /* likewise */
    BUCKET_MALLOC = BUCKET_WAKEUP + 4,  /* by size and caller */
    BUCKET_GROWTH = BUCKET_MALLOC + 64, /* of old and of young processes */
    BUCKET_CALL = BUCKET_GROWTH + 2,    /* by function and caller */
    BUCKET_COUNT = BUCKET_CALL + CALL_BUCKETS,
};

struct stride {
    __u64 length, position, point;
    __u64 max_length; /* or 0 */
};

struct bucket {
    __u64 window_start;
    __u64 volume, least_volume; /* of this window, and a multiple of the last one's */
    __u64 samples_left;         /* until a storm; finished strides and long events count */
    __u64 strides;
    struct stride stride;
    __u64 owed; /* the weight of samples that the ring had no room for */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, BUCKET_COUNT);
    __type(key, __u32);
    __type(value, struct bucket);
} buckets SEC(".maps");

/* A sample that is handed over brings a copy of its stack, and a burst of those from a process that
 * is new to the daemon would fill its queue. So each copied byte runs up a debt in time. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} copies_paid_at SEC(".maps");

static __always_inline void charge_stack_copy(__u64 size, __u64 now) {
    __u32 zero = 0;
    __u64 *paid_at = bpf_map_lookup_elem(&copies_paid_at, &zero);
    if (paid_at && *paid_at < now + MAX_COPY_DEBT)
        *paid_at = (*paid_at > now ? *paid_at : now) + size * settings.copied_byte_cost;
}

/* Strides double with each eighth of a second of debt beyond what is free. */
static __always_inline __u64 doublings_for_debt(__u64 now) {
    __u32 zero = 0;
    const __u64 *paid_at = bpf_map_lookup_elem(&copies_paid_at, &zero);
    __s64 excess = paid_at ? (__s64)(*paid_at - now - FREE_COPY_DEBT) : 0;
    return excess > 0 ? 1 + (__u64)excess / (FREE_COPY_DEBT / 8) : 0;
}

static __always_inline __u64 stride_for(const struct bucket *bucket, const struct stride *stride) {
    __u64 volume = bucket->volume > bucket->least_volume ? bucket->volume : bucket->least_volume;
    __u64 strides = bucket->strides;
    if (bucket->samples_left == 0 && strides > STORM_STRIDES)
        strides = STORM_STRIDES;
    __u64 length = volume / strides + 1;
    return stride->max_length && length > stride->max_length ? stride->max_length : length;
}

static __always_inline void begin_stride(const struct bucket *bucket, struct stride *stride,
                                         __u64 amount, __u64 now) {
    __u64 length = stride_for(bucket, stride);
    __u64 doublings = doublings_for_debt(now);
    if (doublings)
        length = (length > amount ? length : amount) << doublings;
    stride->length = length;
    stride->position = 0;
    stride->point = ((__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32()) % length;
}

/* Moves on by `amount`, which must not pass the stride's end. Returns the weight that it earns. */
static __always_inline __u64 advance_in_stride(struct stride *stride, __u64 amount) {
    bool hit = stride->point - stride->position < amount;
    stride->position += amount;
    return hit ? stride->length : 0;
}

static __always_inline __u64 weigh(struct bucket *bucket, struct stride *stride, __u64 amount,
                                   __u64 now) {
    __u64 room = stride->length - stride->position;
    if (amount < room)
        return advance_in_stride(stride, amount);
    bucket->samples_left -= bucket->samples_left > 0;
    if (amount >= stride->length) {
        /* Starting over adds to the error, so a stride is kept until it is much too short. */
        if (stride->position == 0 || stride_for(bucket, stride) > 2 * stride->length ||
            doublings_for_debt(now))
            begin_stride(bucket, stride, amount, now);
        return amount;
    }
    __u64 weight = advance_in_stride(stride, room), rest = amount - room;
    begin_stride(bucket, stride, amount, now);
    return weight + (rest < stride->length ? advance_in_stride(stride, rest) : rest);
}

/* A storm's strides blur a function's share, so only disk and fault pay that price. */
static __always_inline __u64 samples_before_storm(__u32 id) {
    return id == BUCKET_ALLOC || id >= BUCKET_WAIT ? ~0ULL : settings.samples_per_window;
}

/* As subsample(). For growth, `stride` is not NULL but on a line of the process's own, whose total
 * is then off by one stride too, however many others share the bucket. */
static __always_inline __u64 subsample_along(__u32 id, struct stride *stride, __u64 amount,
                                             __u64 now) {
    struct bucket *bucket = bpf_map_lookup_elem(&buckets, &id);
    if (!bucket)
        return 0;
    __u64 age = now - bucket->window_start;
    if (bucket->window_start == 0 || (__s64)age >= (__s64)SUBSAMPLING_WINDOW) {
        __u64 last_volume = age < 2 * SUBSAMPLING_WINDOW ? bucket->volume : 0;
        bucket->least_volume =
            stride ? GROWTH_STORM_FACTOR * last_volume + MIN_GROWTH_VOLUME : 2 * last_volume;
        bucket->volume = bucket->stride.length = 0;
        bucket->samples_left = samples_before_storm(id);
        bucket->strides = stride ? settings.growth_strides : settings.samples_per_window;
        bucket->window_start = now;
    }
    stride = stride ?: &bucket->stride;
    if (stride->length == 0)
        begin_stride(bucket, stride, amount, now);
    bucket->volume += amount;
    __u64 weight = weigh(bucket, stride, amount, now);
    if (weight == 0)
        return 0;

    /* The other half of the ring is the cpu event's. */
    weight += bucket->owed;
    bucket->owed = ring_fuller_than(4) ? weight : 0;
    if (bucket->owed)
        count(COUNTER_MISSED_DEFERRED_SAMPLES);
    return weight - bucket->owed;
}

/* Returns 0 to pass an event over, or else the amount that its sample stands for. */
static __always_inline __u64 subsample(__u32 id, __u64 amount, __u64 now) {
    return subsample_along(id, NULL, amount, now);
}
