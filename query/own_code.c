#include "query/own_code.h"

#include "query/app_frames.h"
#include "query/key.h"
#include "runtimes/idle.h"

/* Beside the signs of a wait: the node is past the waiter's own frames. */
#define IN_WAKER (1 << 7)

/* The innermost frame of the highest rank is a stack's own. */
typedef enum Rank {
    RANK_KERNEL,
    RANK_MARKER,
    RANK_RUNTIME,
    RANK_PACKAGE,
    RANK_APP,
    RANK_NEW_START, /* a marker that outranks what came before it, and only that */
} Rank;

void own_code_clear(OwnCode *own) {
    array_clear(&own->leaves);
    array_clear(&own->signs);
}

static bool is_marker(const Frame *frame, const char *start) {
    return frame->kind == FRAME_MARKER && frame->name && startswith(frame->name, start);
}

static Rank rank_of(Frame *frame) {
    if (is_marker(frame, FRAME_NAME_WOKEN_BY) || is_marker(frame, FRAME_NAME_PRUNED))
        return RANK_NEW_START;
    if (frame->kind == FRAME_KERNEL || frame->kind == FRAME_MARKER)
        return frame->kind == FRAME_KERNEL ? RANK_KERNEL : RANK_MARKER;
    FrameOrigin origin = app_frames_origin(frame);
    return origin == ORIGIN_APP ? RANK_APP : origin == ORIGIN_PACKAGE ? RANK_PACKAGE : RANK_RUNTIME;
}

/* Whether a frame of this rank takes the place of the best so far, whose rank it then leaves. */
static bool outranks(Rank rank, uint8_t *best) {
    if (rank < *best)
        return false;
    *best = rank == RANK_NEW_START ? RANK_MARKER : rank;
    return true;
}

size_t stack_own_leaf(Frame *const *stack, size_t depth) {
    size_t leaf = 0;
    uint8_t best = RANK_KERNEL;
    for (size_t i = 0; i < depth; i++)
        leaf = outranks(rank_of(stack[i]), &best) ? i : leaf;
    return leaf;
}

size_t stack_waker_marker(Frame *const *stack, size_t depth) {
    size_t at = 0;
    while (at < depth && !is_marker(stack[at], FRAME_NAME_WOKEN_BY))
        at++;
    return at;
}

int own_code_find_leaves(OwnCode *own, Segment *segment) {
    const Tree *tree = &segment->tree;
    own->leaves.count = 0;
    CLEANUP(freep) uint8_t *of_frame = malloc(segment->frames.count + 1);
    CLEANUP(freep) uint8_t *best = calloc(tree->count + 1, sizeof(*best));
    if (!of_frame || !best || ARRAY_EXTEND(&own->leaves, tree->count + 1) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < segment->frames.count; i++)
        of_frame[i] = rank_of(&segment->frames.items[i]);
    for (size_t id = 1; id < tree->count; id++) {
        Node node = tree->items[id];
        best[id] = best[node.parent];
        own->leaves.items[id] =
            outranks(of_frame[node.frame], &best[id]) ? id : own->leaves.items[node.parent];
    }
    return 0;
}

static uint8_t signs_of(Frame *frame) {
    if (is_marker(frame, FRAME_NAME_WOKEN_BY))
        return IN_WAKER;
    return frame_wait_signs(frame);
}

int own_code_find_signs(OwnCode *own, Segment *segment) {
    const Tree *tree = &segment->tree;
    own->signs.count = 0;
    CLEANUP(freep) uint8_t *of_frame = malloc(segment->frames.count + 1);
    if (!of_frame || ARRAY_EXTEND(&own->signs, tree->count + 1) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < segment->frames.count; i++)
        of_frame[i] = signs_of(&segment->frames.items[i]);
    for (size_t id = 1; id < tree->count; id++) {
        uint8_t above = own->signs.items[tree->items[id].parent];
        own->signs.items[id] = above | (above & IN_WAKER ? 0 : of_frame[tree->items[id].frame]);
    }
    return 0;
}

bool own_code_is_idle(const OwnCode *own, uint32_t node) {
    return node != 0 && wait_is_idle(own->signs.items[node]);
}

bool sample_may_be_idle(const Sample *sample) {
    const char *event = sample->event->name;
    return streq(event, "wakeup") ||
           (streq(event, "off-cpu") && streq(sample_label(sample, "state") ?: "", "sleeping"));
}
