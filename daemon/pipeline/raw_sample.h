/* A sample between the ring and the store: addresses, and what is needed to name them. */
#pragma once

#include "base/buffer.h"
#include "bpf/source_records.h"
#include "daemon/kernel/still_thread.h"
#include "daemon/processes/process.h"
#include "runtimes/remote_capture.h"

typedef struct StackBytes {
    uint64_t address;
    Buffer content;
} StackBytes;

/* Where BPF left a walk, and the stack above it. Stack bytes never reach the disk. */
typedef struct HandOver {
    uint64_t time; /* its sample's */
    struct walk_position position;
    /* The second is the one that a signal or Go switched from, or the end of a long first one. */
    StackBytes stack, outer_stack;
} HandOver;

void hand_over_free(HandOver *hand_over);
/* Pages come in ascending order within each stack. */
void hand_over_add_page(HandOver *hand_over, const struct stack_page_record *page);
bool hand_over_read(const HandOver *hand_over, uint64_t address, __u64 *ret);

struct EventSink;
struct RawSample;
/* Stores what a sample's detail becomes. `sample` has who, when, the stack and the value. */
typedef int EventStore(const struct EventSink *sink, const struct RawSample *raw, Sample sample);

typedef struct RawSample {
    struct sample_record record; /* with the cgroup table's key for its cgroup id */
    __u64 *words;
    struct sample_detail *detail; /* NULL for the cpu event */
    EventStore *store;            /* likewise */
    void *source;                 /* the state of its event's source */
    nsec_t time;                  /* on the wall clock */
    Process *process;
    AddressSpace *space; /* the mappings it was taken under, once `has_space` */
    bool has_space;

    HandOver *hand_over;    /* until the walk is finished */
    size_t first_new_word;  /* from here on BPF lacked the rules */
    const Mapping *awaited; /* in `space`: the file that it cannot go on without */
    size_t charge;          /* in bytes, against the pipeline's limit */

    StillThread *still;      /* of a thread that was found waiting, or NULL */
    uint64_t thread_pointer; /* likewise, until its interpreter's frames are captured */
    RemoteCapture *capture;  /* while the runtime's job makes that */

    /* From the process's runtime, and valid until its next job: for each frame of generated code
     * the frames that it stands for, innermost first, and then an entry without one. */
    FrameList generated;
    size_t hidden_words;     /* the outermost, which the last of those frames stands for */
    const char *thread_name; /* if the runtime knows a fuller one than the kernel */

    __u64 first_words[]; /* `words`, until the daemon walks on */
} RawSample;

/* Copies the record and the words after it. Takes `hand_over`, which may be NULL, even on failure.
 */
RawSample *raw_sample_new(const struct sample_record *record, Process *process,
                          HandOver *hand_over);
void raw_sample_free(RawSample *sample);
int raw_sample_set_words(RawSample *sample, const __u64 *words, size_t count);
/* Adds the words of its `capture`, which is that of runtime `id`. */
void raw_sample_add_capture(RawSample *sample, unsigned id);

/* Drops the callers that BPF found by the rules of code that was no longer there. Where that
 * may only have been moved, this needs the sample's `space`. */
void raw_sample_cut_at_stale_code(RawSample *sample);

/* Its CAPTURED_THREAD word, or NULL. */
const __u64 *raw_sample_thread_word(const RawSample *sample);

size_t raw_sample_size(const RawSample *sample);

static inline bool word_is_generated(uint64_t word) {
    return word_type(word) != WORD_NATIVE && word_type(word) != WORD_DETAIL && !captured_kind(word);
}
