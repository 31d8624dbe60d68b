/* A sealed segment's totals by function are added as they are, unless two of its functions are one
 * here, as after late naming: a stack through both would count twice. Then, and for any selection
 * finer than a cgroup, the segment's stacks are rolled up instead. */
#include "query/functions.h"

#include "query/app_frames.h"
#include "query/rollup.h"
#include "query/scan.h"
#include "query/stack_rows.h"

/* Late names have made one function of two, whose totals overlap, and a sum has only a subset of
 * the stacks to count them again from. */
#define NEEDS_THE_FILES (-ERESTART)

typedef struct Summer {
    FunctionGrouping grouping;
    Table names; /* the module and the name as one string; indexes `frames` and `sums` */
    ARRAY(Frame) frames;
    ARRAY(FunctionSum) sums;
    Buffer key;
    /* Sealed frames are sorted, so what followed a function in the last segment usually does so
     * again, and need not be looked up. */
    ARRAY(uint32_t) successors;
    uint32_t last_function;

    /* For the segment at hand. */
    ARRAY(uint32_t) function_of;
    ARRAY(uint32_t) seen_in;    /* by function: the last scope of totals that had it */
    ARRAY(bool) was_named_late; /* by function, in any of its frames */
    uint32_t scopes;
    FunctionTotals part, totals;
    StackRows stacks;
} Summer;

static void summer_clear(Summer *summer) {
    table_clear(&summer->names);
    array_clear(&summer->frames);
    array_clear(&summer->sums);
    buffer_clear(&summer->key);
    array_clear(&summer->successors);
    array_clear(&summer->function_of);
    array_clear(&summer->seen_in);
    array_clear(&summer->was_named_late);
    array_clear(&summer->part);
    array_clear(&summer->totals);
    stack_rows_clear(&summer->stacks);
}

static int add_function(Summer *summer, Scan *scan, const Frame *stored, const char *name) {
    CoverageBuilder *builder = &scan->builder;
    Frame frame = {
        .name = coverage_builder_string(builder, name),
        .module = coverage_builder_string(builder, stored->module),
        .build_id = coverage_builder_string(builder, stored->build_id),
        .kind = stored->kind,
    };
    if (summer->grouping == BY_FUNCTION) {
        frame.source_file = coverage_builder_string(builder, stored->source_file);
        frame.address = stored->address;
        frame.is_inlined = stored->is_inlined;
    }
    size_t count = summer->frames.count + 1;
    if (ARRAY_EXTEND(&summer->successors, count) < 0 || ARRAY_EXTEND(&summer->sums, count) < 0 ||
        ARRAY_EXTEND(&summer->seen_in, count) < 0 ||
        ARRAY_EXTEND(&summer->was_named_late, count) < 0)
        return -ENOMEM;
    return ARRAY_PUSH(&summer->frames, frame);
}

static ssize_t intern_function(Summer *summer, Scan *scan, Frame *frame) {
    const char *name = summer->grouping == BY_MODULE ? frame_module_name(frame)
                                                     : late_namer_display(&scan->namer, frame);
    if (!name)
        return -ENOMEM;
    size_t module_length = frame->module ? strlen(frame->module) : 0;
    Buffer *key = &summer->key;
    key->bytes.count = 0;
    /* The prefix keeps the parts apart, and has no zero byte. */
    buffer_uleb(key, 1 + 2 * module_length + (frame->kind == FRAME_KERNEL));
    buffer_append(key, frame->module, module_length);
    buffer_append_text(key, name);
    ssize_t index = buffer_text(key) ? table_intern(&summer->names, key->bytes.items) : -ENOMEM;
    if (index == (ssize_t)summer->frames.count && add_function(summer, scan, frame, name) < 0)
        return -ENOMEM;
    return index;
}

static bool same_text(const char *a, const char *b) {
    return a && b ? streq(a, b) : a == b;
}

static bool is_function(const Frame *function, const Frame *frame) {
    return (frame->name ? streq(frame->name, function->name)
                        : frame->address != 0 && frame->address == function->address &&
                              same_text(frame->build_id, function->build_id)) &&
           (frame->kind == FRAME_KERNEL) == (function->kind == FRAME_KERNEL) &&
           same_text(frame->module, function->module);
}

static ssize_t find_function(Summer *summer, Scan *scan, Frame *frame) {
    if (summer->grouping == BY_MODULE || summer->frames.count == 0)
        return intern_function(summer, scan, frame);
    ssize_t function = summer->successors.items[summer->last_function];
    if (!is_function(&summer->frames.items[function], frame))
        function = intern_function(summer, scan, frame);
    if (function >= 0) {
        summer->successors.items[summer->last_function] = function;
        summer->last_function = function;
    }
    return function;
}

/* Makes every frame FUNCTION_HIDDEN. */
static int start_map(Summer *summer, Segment *segment) {
    int r = segment_load_frames(segment)
                ?: ARRAY_RESERVE(&summer->function_of, segment->frames.count + 1);
    if (r == 0)
        memset(summer->function_of.items, 0xff, segment->frames.count * sizeof(uint32_t));
    return r;
}

/* A frame stays FUNCTION_HIDDEN until it is needed, as naming it late may fetch a debug file. */
static int map_frame(Summer *summer, Scan *scan, uint32_t id) {
    Frame *frame = &scan->segment->frames.items[id];
    if (summer->function_of.items[id] != FUNCTION_HIDDEN || !scan_shows_frame(scan, frame))
        return 0;
    bool had_name = frame->name;
    ssize_t function = find_function(summer, scan, frame);
    if (function < 0)
        return -ENOMEM;
    summer->was_named_late.items[function] |= !had_name && frame->name;
    summer->function_of.items[id] = function;
    summer->frames.items[function].is_inlined &= frame->is_inlined;
    return 0;
}

/* Collects the selected totals of one part. Returns 0 if they cannot be used, as a late name has
 * made one function of two that may share stacks. One offset in two builds shares none. */
static int collect_totals(Summer *summer, Scan *scan, const Part *part) {
    int r = segment_read_function_totals(scan->segment, part, &summer->part);
    if (r < 0 || summer->part.count == 0)
        return r;
    ARRAY_FOREACH(total, &summer->part) {
        if (!scan->takes_source.bytes.items[total->source])
            continue;
        if (total->frame == 0) {
            summer->scopes++;
        } else {
            if (map_frame(summer, scan, total->frame - 1) < 0)
                return -ENOMEM;
            uint32_t function = summer->function_of.items[total->frame - 1];
            uint32_t *seen = &summer->seen_in.items[function];
            if (*seen == summer->scopes && summer->was_named_late.items[function])
                return 0;
            *seen = summer->scopes;
        }
        if (ARRAY_PUSH(&summer->totals, *total) < 0)
            return -ENOMEM;
    }
    return 1;
}

/* Returns 1 if the totals answered for the event. */
static int add_totals(Summer *summer, Scan *scan, uint32_t event) {
    summer->totals.count = 0;
    ARRAY_FOREACH(part, &scan->segment->index.parts) {
        int r = part->kind == PART_FUNCTION_TOTALS && part->event == event
                    ? collect_totals(summer, scan, part)
                    : 1;
        if (r <= 0)
            return r;
    }
    ARRAY_FOREACH(total, &summer->totals) {
        if (total->frame == 0) {
            scan_count(scan, PART_FUNCTION_TOTALS, event,
                       &(Amount){.value = total->total, .samples = total->samples});
            continue;
        }
        FunctionSum *sum = &summer->sums.items[summer->function_of.items[total->frame - 1]];
        sum->self += total->self;
        sum->total += total->total;
    }
    return 1;
}

static bool totals_suffice(const Summer *summer, const Scan *scan) {
    const Selection *selection = scan->query->selection;
    return summer->grouping == BY_FUNCTION && scan->needs == NEEDS_STACKS &&
           !selection_tests_names(selection) && selection->frame_kinds == 0 &&
           !selection->ends_at_own;
}

static int roll_up(Summer *summer, Scan *scan) {
    const Tree *reached = &summer->stacks.reached;
    CLEANUP(rollup_clear) Rollup rollup = {.tree = reached};
    int r = app_frames_finish_rows(scan->query->selection, &summer->stacks, &scan->segment->tree,
                                   scan->segment->frames.items);
    for (size_t i = 1; r == 0 && i < reached->count; i++)
        r = map_frame(summer, scan, reached->items[i].frame);
    ARRAY_FOREACH(row, &summer->stacks.rows)
        r = r ?: rollup_add(&rollup, row->node, row->amount.value);
    if (r == 0)
        rollup_drain(&rollup, summer->function_of.items, summer->sums.items);
    stack_rows_reset(&summer->stacks);
    return r;
}

static int add_row(Scan *scan, void *context, const Row *row, const Amount *amount) {
    Summer *summer = context;
    int r = stack_rows_add(&summer->stacks, row->stack, 0, amount);
    return r == 0 && stack_rows_full(&summer->stacks) ? roll_up(summer, scan) : r;
}

static int sum_segment(Scan *scan, void *context) {
    Summer *summer = context;
    Segment *segment = scan->segment;
    int r = scan_select_sources(scan);
    if (r <= 0)
        return r;
    r = start_map(summer, segment);

    uint8_t *takes_event = scan->takes_event.bytes.items;
    for (size_t event = 0; r >= 0 && event < segment->index.events.count; event++)
        if (takes_event[event] && totals_suffice(summer, scan) &&
            scan_can_use_totals(scan, PART_FUNCTION_TOTALS, event)) {
            r = add_totals(summer, scan, event);
            takes_event[event] = r == 0;
            if (r == 0 && scan->sum_level > 0)
                return NEEDS_THE_FILES;
        }

    return r < 0 ? r : scan_rows(scan, add_row, NULL, summer) ?: roll_up(summer, scan);
}

static int compare_rows(const void *left, const void *right) {
    const FunctionRow *a = left, *b = right;
    return COMPARE(b->self, a->self)
               ?: COMPARE(b->total, a->total)
               ?: strcmp(a->frame.name, b->frame.name)
               ?: strcmp(a->frame.module ?: "", b->frame.module ?: "");
}

static int take_rows(const Summer *summer, Functions *functions) {
    for (size_t i = 0; i < summer->sums.count; i++) {
        const FunctionSum *sum = &summer->sums.items[i];
        if (sum->total > 0 &&
            ARRAY_PUSH(&functions->rows,
                       (FunctionRow){summer->frames.items[i], sum->self, sum->total}) < 0)
            return -ENOMEM;
    }
    ARRAY_SORT(&functions->rows, compare_rows);
    return 0;
}

static int sum_functions(const Query *query, FunctionGrouping grouping, bool from_sums,
                         Functions *ret, Error *error) {
    CLEANUP(summer_clear) Summer summer = {.grouping = grouping, .names = STRING_TABLE()};
    CLEANUP(functions_clear) Functions functions = {0};
    CLEANUP(scan_clear) Scan scan;
    int r = scan_init(&scan, query, error);
    scan.needs |= NEEDS_STACKS;
    scan.latest_readings_only = scan.reads_ahead = true;
    scan.max_sum_level = from_sums && totals_suffice(&summer, &scan) ? SUM_MAX_LEVEL : 0;
    r = r ?: scan_run(&scan, sum_segment, &summer) ?: take_rows(&summer, &functions);
    r = scan_finish(&scan, r, &functions.coverage);
    if (r == 0) {
        *ret = functions;
        functions = (Functions){0};
    }
    return r;
}

int query_functions(const Query *query, FunctionGrouping grouping, Functions *ret, Error *error) {
    int r = sum_functions(query, grouping, true, ret, error);
    return r == NEEDS_THE_FILES ? sum_functions(query, grouping, false, ret, error) : r;
}
