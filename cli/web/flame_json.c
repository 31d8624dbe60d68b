#include "cli/web/flame_json.h"

#include "base/frame_kind.h"

/* Bounds what a browser must parse. Lighter nodes are summed into one FRAME_NAME_PRUNED under each
 * parent, so every total stays exact. */
#define MAX_KEPT_NODES 200000

/* A CallTree interns its strings, so equal ones are equal pointers. */
typedef struct FrameKey {
    const char *name, *module, *kind;
} FrameKey;

typedef enum Column {
    COLUMN_PARENT,
    COLUMN_FRAME,
    COLUMN_SELF,
    COLUMN_BASE_SELF,
    COLUMN_COUNT,
} Column;

static const char *const column_names[COLUMN_COUNT] = {"parent", "frame", "self", "base_self"};

typedef struct Row {
    uint64_t cells[COLUMN_COUNT];
} Row;

/* Where a node and its pruned children went. Row 0 is the root's, so for any other it means none.
 */
typedef struct Placement {
    uint32_t row, pruned_row;
} Placement;

typedef struct Columns {
    ARRAY(Row) rows;
    Table frames;
    ARRAY(uint32_t)
    last_frames; /* by a name's id: the frame that it last had, which spares hashing */
} Columns;

static void columns_clear(Columns *columns) {
    array_clear(&columns->rows);
    array_clear(&columns->last_frames);
    table_clear(&columns->frames);
}

static uint64_t weight_of(const CallNode *node) {
    return node->total + node->base_total;
}

static int compare_falling(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* The weight that a node must exceed. No child outweighs its parent, so what is kept is a tree. */
static int find_cut(const CallTree *tree, uint64_t *ret) {
    CLEANUP(array_clear) ARRAY(uint64_t) weights = {0};
    if (tree->nodes.count > MAX_KEPT_NODES)
        ARRAY_FOREACH(node, &tree->nodes)
            if (ARRAY_PUSH(&weights, weight_of(node)) < 0)
                return -ENOMEM;
    ARRAY_SORT(&weights, compare_falling);
    *ret = weights.count > MAX_KEPT_NODES ? weights.items[MAX_KEPT_NODES] : 0;
    return 0;
}

static int add_row(Columns *columns, uint32_t parent_row, const CallNode *node, uint32_t name_id,
                   uint32_t *ret) {
    FrameKey key = {node->name, node->module,
                    node->is_group ? "group" : frame_kind_name(node->kind)};
    uint32_t *last = &columns->last_frames.items[name_id];
    bool is_same = columns->frames.count > 0 &&
                   memcmp(table_key(&columns->frames, *last), &key, sizeof(key)) == 0;
    ssize_t frame = is_same ? *last : table_intern(&columns->frames, &key);
    if (frame < 0 ||
        ARRAY_PUSH(&columns->rows, (Row){{parent_row, frame, node->self, node->base_self}}) < 0)
        return -ENOMEM;
    *last = frame;
    *ret = columns->rows.count - 1;
    return 0;
}

static int add_pruned(Columns *columns, Placement *parent, uint64_t value, uint64_t base_value) {
    static const CallNode pruned = {.name = FRAME_NAME_PRUNED, .kind = FRAME_MARKER};
    if (!parent->pruned_row && add_row(columns, parent->row, &pruned, 0, &parent->pruned_row) < 0)
        return -ENOMEM;
    columns->rows.items[parent->pruned_row].cells[COLUMN_SELF] += value;
    columns->rows.items[parent->pruned_row].cells[COLUMN_BASE_SELF] += base_value;
    return 0;
}

/* The callers that an inverted tree left out are marked, or the page would take the last one that
 * it has for the outermost. */
static int keep(Columns *columns, const CallTree *tree, size_t index, Placement *placements) {
    CallNode node = tree->nodes.items[index];
    uint64_t self = node.self, base_self = node.base_self;
    if (node.is_cut)
        node.self = node.base_self = 0;
    int r = add_row(columns, placements[node.parent].row, &node, call_tree_name_id(tree, index),
                    &placements[index].row);
    return r < 0 || !node.is_cut ? r : add_pruned(columns, &placements[index], self, base_self);
}

static int fill_columns(Columns *columns, const CallTree *tree) {
    CLEANUP(freep) Placement *placements = calloc(tree->nodes.count + 1, sizeof(Placement));
    uint64_t cut = 0;
    if (!placements || find_cut(tree, &cut) < 0 ||
        ARRAY_EXTEND(&columns->last_frames, tree->names.count + 1) < 0)
        return -ENOMEM;
    int r = ARRAY_RESERVE(&columns->rows, MIN(tree->nodes.count, (size_t)MAX_KEPT_NODES));
    for (size_t i = 0; r >= 0 && i < tree->nodes.count; i++) {
        const CallNode *node = &tree->nodes.items[i];
        Placement *parent = &placements[node->parent];
        if (i == 0 || (weight_of(node) > cut && !node->is_rest))
            r = keep(columns, tree, i, placements);
        else if (weight_of(node) > 0 && (node->parent == 0 || parent->row))
            r = add_pruned(columns, parent, node->total, node->base_total);
    }
    return r;
}

static void append_frames(Buffer *json, const Table *frames) {
    buffer_append_text(json, ",\"frames\":[");
    for (size_t i = 0; i < frames->count; i++) {
        const FrameKey *frame = table_key(frames, i);
        buffer_append_text(json, i ? ",{\"kind\":" : "{\"kind\":");
        json_append_text(json, frame->kind);
        buffer_append_text(json, ",\"name\":");
        json_append_text(json, frame->name);
        if (frame->module) {
            buffer_append_text(json, ",\"module\":");
            json_append_text(json, frame->module);
        }
        buffer_u8(json, '}');
    }
    buffer_u8(json, ']');
}

static void append_column(Buffer *json, const Columns *columns, Column column) {
    buffer_printf(json, ",\"%s\":[", column_names[column]);
    for (size_t i = 0; i < columns->rows.count; i++) {
        if (i > 0)
            buffer_u8(json, ',');
        buffer_decimal(json, columns->rows.items[i].cells[column]);
    }
    buffer_u8(json, ']');
}

bool flame_json_prunes(const CallTree *tree) {
    ARRAY_FOREACH(node, &tree->nodes)
        if (node->is_rest || node->is_cut)
            return true;
    return tree->nodes.count > MAX_KEPT_NODES;
}

int flame_json_append(Buffer *json, const json_t *head, const FlameGraph *graph) {
    CLEANUP(columns_clear) Columns columns = {.frames = TABLE_OF_KEYS(FrameKey)};
    CLEANUP(freep) char *members = json_dumps(head, JSON_COMPACT | JSON_EMBED);
    if (!members || fill_columns(&columns, graph->tree) < 0)
        return -ENOMEM;
    buffer_printf(json, "{%s,\"inverted\":%s", members, graph->inverted ? "true" : "false");
    append_frames(json, &columns.frames);
    for (Column column = 0; column < COLUMN_COUNT; column++)
        if (column != COLUMN_BASE_SELF || graph->is_diff)
            append_column(json, &columns, column);
    buffer_u8(json, '}');
    return json->failed ? -ENOMEM : 0;
}
