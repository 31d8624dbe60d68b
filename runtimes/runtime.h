/* What retroprof needs of a language runtime. docs/runtimes.md tells how to add one.
 *
 * A runtime is met in three places. The indexer's sandbox shows it each file once, and keeps what
 * it finds as that file's facts. BPF runs its part of the unwinder (registry_walk.h, or for an
 * interpreter registry_capture.h), which makes words. And the daemon has it name those words,
 * through an instance for each process.
 *
 * Facts come from the sandbox and all else from the process, so either may be false or hostile. An
 * instance is used by one job thread at a time, and may block on its process. Any operation may be
 * NULL where a runtime has no use for it. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/frame.h"
#include "runtimes/remote.h"
#include "symbolizer/inspection.h"
#include "symbolizer/unwind/rules.h"
#include "walk/walk.h"

/* A frame stands for a function, so that samples share it. This is its part in one stack. */
typedef struct StackEntry {
    Frame *frame;
    uint32_t line;                /* or 0; with `inlined`, that one's */
    struct InlinedFrame *inlined; /* the innermost function that was inlined into a native frame */
} StackEntry;

typedef ARRAY(StackEntry) FrameList;
typedef ARRAY(Frame *) OwnedFrames;

/* Appends nothing for NULL. */
static inline int frame_list_add(FrameList *list, Frame *frame, uint32_t line) {
    return frame ? ARRAY_PUSH(list, (StackEntry){frame, line}) : 0;
}

/* A runtime's file as one process maps it. */
typedef struct RuntimeFile {
    Cursor facts;        /* empty for a file that only has the usual name */
    uint64_t bias;       /* what the file's addresses are moved by */
    uint64_t start, end; /* of its code */
} RuntimeFile;

/* Appends a perf map's symbol in the runtime's own spelling, and returns its kind. */
typedef FrameKind SymbolSpelling(Buffer *out, const char *symbol);
/* The id that thread `tid` has in its own pid namespace, or 0. */
typedef uint32_t InnerThreadId(uint32_t tid);

typedef struct RuntimeTarget {
    uint32_t pid;           /* as our /proc knows it */
    uint32_t namespace_pid; /* the innermost */
    uint32_t uid;           /* its first known user */
    nsec_t start_time;      /* of its present program, on the wall clock */
    int memory_fd;          /* outlives the instance; the fallback may have none */
    InnerThreadId *inner_thread_id;
    SymbolSpelling *spelling; /* of the runtime that the process seems to have, or NULL */
    /* For the event loop, as closing a descriptor on the process's mounts can hang. */
    void (*close_later)(void *context, int fd);
    void *context;
} RuntimeTarget;

/* The samples that an instance is about to work on. */
typedef struct RuntimeBatch {
    size_t sample_count;
    uint32_t uid;       /* the process's present user */
    bool has_ended;     /* the process */
    nsec_t replaced_at; /* if it was by an exec, when on the wall clock; else 0 */
} RuntimeBatch;

/* The start of each runtime's own state for a process. */
typedef struct Instance {
    Remote *memory;
    /* For a walk or a capture in the daemon. BPF gets a stepper's once it is final. */
    const void *layout;
    size_t layout_size;
    bool layout_is_final;
    unsigned layout_additions; /* counts them: BPF gets the layout again after each */
    /* A stepper's: the guest that it has met or RUNTIME_NONE, and why that cannot be read. The
     * daemon takes the reason once it has noted it. */
    unsigned guest;
    const char *guest_refusal;
    uint64_t missed;         /* for RuntimeOps.missed_tally */
    const char *batch_tally; /* or NULL: gains one for each batch, to tell how the process runs */
} Instance;

typedef struct RawFrame {
    uint32_t type;
    uint64_t value, detail, second_detail;
} RawFrame;

/* The frame that starts with the first of `count` words. */
static inline RawFrame raw_frame_at(const __u64 *words, size_t count) {
    uint64_t details[2] = {0};
    for (size_t i = 1; i < count && i <= 2 && word_type(words[i]) == WORD_DETAIL; i++)
        details[i - 1] = word_value(words[i]);
    return (RawFrame){word_type(words[0]), word_value(words[0]), details[0], details[1]};
}

typedef struct ThreadQuery {
    uint32_t tid;                           /* in our pid namespace */
    const char *kernel_name, *process_name; /* as the kernel had them at `time` */
    nsec_t time;                            /* CLOCK_MONOTONIC */
    uint64_t object;                        /* of its CAPTURED_THREAD word, or 0 */
} ThreadQuery;

typedef struct CaptureLayout {
    __u64 words[CAPTURE_LAYOUT_WORDS];
} CaptureLayout;

/* Fails for a version that is not understood. */
typedef int LayOutFunction(const RuntimeFile *file, CaptureLayout *ret, Error *error);

/* From resolve(): the stack is whole with this frame, and those beyond it are another's. */
#define RESOLVED_OUTERMOST 1

struct Splice;

typedef struct RuntimeOps {
    const char *name;         /* `status` tells of a process under NAME.PID */
    const char *consequence;  /* of a refusal, as the start of a sentence */
    const char *remedy;       /* for a refusal: a sentence, or NULL to suggest an upgrade */
    const char *missed_tally; /* counts what an instance left out */
    bool steps;               /* it is in registry_walk.h */
    bool maps_own_code;       /* from files, or parts of files, that are not ELF */
    /* A WORD_KIND_BIT for each of its words whose value is an address that a perf map names first.
     */
    uint16_t perf_map_words;

    /* Whether its file is usually called so. That file is opened and indexed in a hurry. */
    bool (*has_file_name)(const char *module);
    /* In the sandbox. Returns whether the file is this runtime's, going by its symbols.
     * It may also give the file's functions their roles. */
    bool (*inspect)(const InspectedFile *file, Buffer *facts);
    /* Appends what people call the runtime with these facts, as "CPython 3.11", also where it is
     * not understood. `status` lists it. */
    void (*title)(Cursor facts, Buffer *out);
    /* The code in its file that has the frames of generated code, by ELF address. May be empty. */
    AddressRange (*own_code)(Cursor facts);
    SymbolSpelling *spelling;
    /* Whether a thread in futex() waits for a lock, going by the named frame at `at` of its stack,
     * whose outermost frame comes first. */
    bool (*takes_lock)(Frame *const *stack, size_t at);
    /* For reports: whose code a frame is, going by what a store keeps of it. */
    FrameOrigin (*origin)(const Frame *frame);
    /* For reports: the starts of the names of its functions that wait for work, and of those that
     * wait for a result by the same means. Each list ends with NULL. See idle.h. */
    const char *const *idle_functions, *const *busy_functions;

    /* For one in FOR_EACH_INTERPRETER. These need no instance, and the event loop calls them. */
    FrameKind captured_kind;
    const char *coroutine_marker; /* the root of a stack that is cut at ROLE_COROUTINES */
    /* A run's first frame is linked before its loop is called, so it may have none yet. */
    bool links_before_loop;
    LayOutFunction *lay_out;
    /* Appends the name to show, and the source file's whole path. */
    void (*describe)(const struct name_record *record, Buffer *name, Buffer *file);
    /* For one in FOR_EACH_GUEST, which has this in place of lay_out() and of splice_stack().
     * Replaces those of the splice's native frames that run a captured one, with frames that it
     * allocates and adds to `made`. Returns how many it had to leave, or -ENOMEM. */
    int (*name_loops)(const struct Splice *splice, OwnedFrames *made);

    /* -EPROTO and -ENOEXEC are refusals for good; after any other failure it is tried again. */
    int (*attach)(const RuntimeTarget *target, const RuntimeFile *file, Instance **ret,
                  Error *error);
    /* Before each batch. Frames and names that were given out earlier may then be gone. */
    void (*refresh)(Instance *instance, const RuntimeBatch *batch);
    /* The daemon made these words `age` after their sample, whose hand-over had `stamp`. Those
     * that may now stand for other code must be made to match nothing. */
    void (*check_late_walk)(Instance *instance, __u64 *words, size_t count, uint64_t stamp,
                            nsec_t age);
    /* Appends the frames that a raw one stands for, innermost first: none if its code is gone.
     * Returns 0, RESOLVED_OUTERMOST or -ENOMEM. */
    int (*resolve)(Instance *instance, const RawFrame *frame, FrameList *frames);
    /* NULL where the kernel's name is as good. */
    const char *(*thread_name)(Instance *instance, const ThreadQuery *query);
    /* Appends the name of the class in an `alloc` sample. */
    int (*class_name)(Instance *instance, uint64_t class_address, Buffer *out);

    /* These three read nothing of the process, and are called by the event loop. */
    size_t (*memory)(const Instance *instance);
    /* Drops every name. Those still needed are read again. */
    void (*forget)(Instance *instance);
    void (*detach)(Instance *instance);
} RuntimeOps;
