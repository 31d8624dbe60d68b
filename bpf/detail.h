/* Takes a sample of an event other than cpu: detail_begin(), fill in the detail,
 * detail_finish().
 *
 * A detail has the index of its walk's slot, so claiming the slot claims both. It keeps what the
 * last sample left there, but for its header, its value and the start of its text: a source sets
 * every field that the daemon will read. */
#pragma once

#include "bpf/sample.h"
#include "bpf/source_records.h"
#include "bpf/subsampling.h"

#define DETAIL_SIZE_WITHOUT_TEXT (sizeof(struct sample_detail) - DETAIL_TEXT_SIZE)

struct detail_slot {
    struct sample_detail detail;
    char slack[DETAIL_TEXT_SIZE]; /* the verifier cannot tell that a name ends within the text */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, WALKS_PER_CPU);
    __type(key, __u32);
    __type(value, struct detail_slot);
} details SEC(".maps");

static __always_inline bool event_is_on(enum event_id event) {
    return settings.events >> event & 1;
}

static __always_inline struct sample_detail *detail_get(walk_ref ref) {
    return bpf_map_lookup_elem(&details, &ref);
}

/* NULL after counting the loss. */
static __always_inline struct sample_detail *detail_begin(enum event_id event, __u64 value,
                                                          walk_ref *ret) {
    walk_ref ref = sample_begin(event);
    struct walk_slot *slot = walk_slot(ref);
    struct sample_detail *detail = detail_get(ref);
    if (!slot || !detail)
        return NULL;
    detail->header = slot->walk.sample.header;
    detail->header.type = RECORD_DETAIL;
    detail->value = value;
    detail->text[0] = '\0';
    *ret = ref;
    return detail;
}

/* Should the ring refuse the detail, the daemon counts its sample as lost. */
static __always_inline void detail_finish_with(void *context, walk_ref ref,
                                               struct sample_detail *detail, __u64 size,
                                               bool kernel_frames) {
    bpf_ringbuf_output(&ring, detail, size, BPF_RB_NO_WAKEUP);
    __u64 before = bpf_ringbuf_query(&ring, BPF_RB_PROD_POS), time = detail->header.time;
    sample_finish(context, ref, kernel_frames);
    const struct walk *walk = walk_get(ref);
    if (walk && walk->sample.status == WALK_NEEDS_DAEMON)
        charge_stack_copy(bpf_ringbuf_query(&ring, BPF_RB_PROD_POS) - before, time);
}

static __always_inline void detail_finish(void *context, walk_ref ref, struct sample_detail *detail,
                                          __u64 size) {
    detail_finish_with(context, ref, detail, size, true);
}

/* For a sample without text that a function of its own has begun, as the walk needs nearly all of
 * BPF's stack. `ref` is negative if none was due. */
static __always_inline int finish_begun_sample(void *context, walk_ref ref, bool kernel_frames) {
    struct sample_detail *detail = detail_get(ref);
    if (detail)
        detail_finish_with(context, ref, detail, DETAIL_SIZE_WITHOUT_TEXT, kernel_frames);
    return 0;
}
