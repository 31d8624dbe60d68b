/* The disk event. A request is sampled where it is submitted, since only there is its stack at
 * hand, and its completion follows in a record of its own. */
#pragma once

#include "bpf/detail.h"

#define REQ_OP_MASK 0xff
#define REQ_OP_READ 0
#define REQ_OP_WRITE 1
#define REQ_OP_FLUSH 2

#define DISK_NAME_SIZE 32
#define DISK_SMALL_REQUEST (32 << 10)
#define REQUEST_MAX_BIOS 512
/* Requests are counted in whole numbers, rounded at random. */
#define ROUND_AT_RANDOM(dividend, divisor) \
    (((dividend) + bpf_get_prandom_u32() % (divisor)) / (divisor))

struct gendisk {
    char disk_name[DISK_NAME_SIZE];
} KERNEL_TYPE;

struct block_device {
    struct gendisk *bd_disk;
} KERNEL_TYPE;

struct bvec_iter {
    unsigned int bi_size;
} KERNEL_TYPE;

struct bio {
    struct bio *bi_next;
    struct block_device *bi_bdev;
    struct gendisk *bi_disk; /* before Linux 5.12 */
    unsigned int bi_opf;
    struct bvec_iter bi_iter;
} KERNEL_TYPE;

struct request {
    struct bio *bio;
} KERNEL_TYPE;

/* It exists where the tracepoint still has the queue as its first argument: before Linux 5.11. */
struct trace_event_raw_block_bio_queue {
    int unused;
} KERNEL_TYPE;

/* The time of submission of each sampled bio. The daemon removes those that never complete. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, DISK_MAX_PENDING);
    __type(key, __u64);
    __type(value, __u64);
} disk_pending SEC(".maps");

/* An enum disk_operation, or -1 for one that moves no data, such as a discard. */
static __always_inline int operation_of(struct bio *bio, __u64 size) {
    switch (bio->bi_opf & REQ_OP_MASK) {
    case REQ_OP_READ:
        return size ? DISK_READ : -1;
    case REQ_OP_WRITE:
        return size ? DISK_WRITE : DISK_FLUSH;
    case REQ_OP_FLUSH:
        return DISK_FLUSH;
    default:
        return -1;
    }
}

static __always_inline struct gendisk *disk_of(struct bio *bio) {
    if (bpf_core_field_exists(bio->bi_disk))
        return BPF_CORE_READ(bio, bi_disk);
    return BPF_CORE_READ(bio, bi_bdev, bd_disk);
}

static __always_inline struct bio *queued_bio(__u64 *arguments) {
    if (bpf_core_type_exists(struct trace_event_raw_block_bio_queue))
        return (struct bio *)*(volatile __u64 *)&arguments[1];
    /* Keeps the compiler from computing the place: the verifier needs a fixed one. */
    __u64 first = arguments[0];
    __asm__ volatile("" : "+r"(first));
    return (struct bio *)first;
}

SEC("tp_btf/block_bio_queue")
int on_bio_queue(__u64 *arguments) {
    struct task_struct *task = current_task();
    /* With a list, a stacking driver is passing on what was counted at the device above. */
    if (!in_scope(task) || FIELD(task, bio_list))
        return 0;
    struct bio *bio = queued_bio(arguments);
    __u64 size = bio->bi_iter.bi_size, amount = size ? size : 1;
    int operation = operation_of(bio, size);
    if (operation < 0)
        return 0;

    __u64 weight =
        thin(LANE_DISK + 2 * operation + (size > DISK_SMALL_REQUEST), amount, bpf_ktime_get_ns());
    walk_ref ref;
    struct sample_detail *detail =
        weight ? detail_begin(EVENT_DISK, size ? weight : 0, &ref) : NULL;
    if (!detail)
        return 0;

    __u64 key = (__u64)bio;
    bool awaited = bpf_map_update_elem(&disk_pending, &key, &detail->header.time, BPF_ANY) == 0;
    detail->disk = (struct disk_detail){.bio = awaited ? key : 0,
                                        .requests = ROUND_AT_RANDOM(weight, amount),
                                        .operation = operation};
    struct gendisk *disk = disk_of(bio);
    bpf_core_read_str(detail->text, DISK_NAME_SIZE, &disk->disk_name);
    detail_finish(arguments, ref, detail, DETAIL_SIZE_WITHOUT_TEXT + DISK_NAME_SIZE);
    return 0;
}

static __always_inline void complete_bio(__u64 bio) {
    const __u64 *submitted_at = bpf_map_lookup_elem(&disk_pending, &bio);
    if (!submitted_at)
        return;
    struct disk_done_record record = {
        {.type = RECORD_DISK_DONE, .time = bpf_ktime_get_ns()}, bio, *submitted_at};
    bpf_map_delete_elem(&disk_pending, &bio);
    ring_send(&record, sizeof(record), false);
}

/* For devices that take bios as they come: device mapper, md, zram. */
SEC("tp_btf/block_bio_complete")
int on_bio_complete(__u64 *arguments) {
    complete_bio(arguments[1]);
    return 0;
}

SEC("tp_btf/block_rq_complete")
int BPF_PROG(on_request_complete, struct request *request) {
    struct bio *bio = request->bio;
    for (int i = 0; i < REQUEST_MAX_BIOS && bio; i++) {
        complete_bio((__u64)bio);
        bio = bio->bi_next;
    }
    return 0;
}
