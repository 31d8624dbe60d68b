#include "query/app_frames.h"

FrameOrigin app_frames_origin(Frame *frame) {
    FrameOrigin origin = frame_origin(frame);
    bool is_unknown = origin != ORIGIN_RUNTIME && frame->name && frame->name[0] == '[' &&
                      streq(frame->name, FRAME_NAME_UNKNOWN);
    return is_unknown ? ORIGIN_RUNTIME : origin;
}

bool app_frames_is_own(Frame *frame) {
    return app_frames_origin(frame) == ORIGIN_APP;
}

bool app_frames_show(const Selection *selection, Frame *frame, bool has_own) {
    return selection->frame_kinds & 1U << frame->kind ||
           app_frames_origin(frame) == (has_own ? ORIGIN_APP : ORIGIN_PACKAGE);
}

/* What is shown of the path to a node, as nodes of the filtered tree. */
typedef struct Shown {
    uint32_t nodes[2]; /* by whether the whole stack has a frame of the program's own */
    bool has_own;      /* so far */
} Shown;

static int filter_tree(const Selection *selection, const Tree *tree, Frame *frames, Shown *shown,
                       Tree *ret) {
    int r = ARRAY_PUSH(ret, (Node){0});
    for (size_t id = 1; r == 0 && id < tree->count; id++) {
        Node node = tree->items[id];
        shown[id] = shown[node.parent];
        shown[id].has_own |= app_frames_is_own(&frames[node.frame]);
        for (int has_own = shown[id].has_own; r == 0 && has_own < 2; has_own++)
            if (app_frames_show(selection, &frames[node.frame], has_own)) {
                r = ARRAY_PUSH(ret, (Node){shown[id].nodes[has_own], node.frame});
                shown[id].nodes[has_own] = ret->count - 1;
            }
    }
    return r;
}

int app_frames_finish_rows(const Selection *selection, StackRows *rows, const Tree *tree,
                           Frame *frames) {
    int r = stack_rows_finish(rows, tree);
    if (r < 0 || !(selection->frame_kinds & FRAMES_APP) || rows->reached.count == 0)
        return r;
    CLEANUP(array_clear) Tree filtered = {0};
    CLEANUP(freep) Shown *shown = calloc(rows->reached.count, sizeof(*shown));
    r = shown ? filter_tree(selection, &rows->reached, frames, shown, &filtered) : -ENOMEM;

    /* In place: each row is added again where it was. */
    size_t count = rows->rows.count;
    stack_rows_reset(rows);
    for (size_t i = 0; r == 0 && i < count; i++) {
        StackRow row = rows->rows.items[i];
        const Shown *leaf = &shown[row.node];
        r = stack_rows_add(rows, leaf->nodes[leaf->has_own], row.group, &row.amount);
    }
    return r ?: stack_rows_finish(rows, &filtered);
}
