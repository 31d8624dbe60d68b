#include "formats/export.h"

#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "formats/jfr/writer.h"
#include "formats/jsonl.h"
#include "formats/otlp/writer.h"
#include "formats/perfetto.h"
#include "formats/pprof.h"
#include "query/stream.h"
#include "report/call_tree.h"
#include "report/summary.h"
#include "report/warnings.h"

/* In a tree by app and thread. */
#define THREAD_DEPTH 2

static const char *const format_names[] = {"folded",   "jsonl", "pprof", "speedscope",
                                           "perfetto", "jfr",   "otlp"};

/* The labels of pprof's samples: only what sums of many segments know. The other formats use only
 * the first. */
static const Key keys[] = {{KEY_APP}, {KEY_HOST}, {KEY_UNIT}, {KEY_CONTAINER}};

int export_format_parse(const char *text, ExportFormat *ret, Error *error) {
    for (size_t i = 0; i < ELEMENTSOF(format_names); i++)
        if (strcasecmp(text, format_names[i]) == 0) {
            *ret = (ExportFormat)i;
            return 0;
        }
    return error_set(error, -EINVAL, "expected one of " EXPORT_FORMAT_NAMES);
}

const char *export_format_name(ExportFormat format) {
    return format_names[format];
}

/* The text of the stack that a depth-first walk is at. A node shares its parent's. */
typedef struct StackText {
    Buffer text;
    ARRAY(size_t) ends; /* by depth, from 1 */
} StackText;

static void stack_text_clear(StackText *stack) {
    buffer_clear(&stack->text);
    array_clear(&stack->ends);
}

/* Goes back to the frame's caller. Append the frame, and then end it. */
static void stack_text_start_frame(StackText *stack, size_t depth, char separator) {
    size_t above = stack->ends.count = MIN(stack->ends.count, depth - 1);
    stack->text.bytes.count = above > 0 ? stack->ends.items[above - 1] : 0;
    if (above > 0)
        buffer_u8(&stack->text, separator);
}

static int stack_text_end_frame(StackText *stack) {
    return ARRAY_PUSH(&stack->ends, stack->text.bytes.count);
}

static void append_folded_name(Buffer *line, const CallTree *tree, uint32_t index) {
    const CallNode *node = &tree->nodes.items[index];
    size_t start = line->bytes.count;
    text_append_printable(line, node->name);
    if (strchr(node->name, ';'))
        for (size_t i = start; i < line->bytes.count; i++)
            if (line->bytes.items[i] == ';')
                line->bytes.items[i] = ':';
    if (node->kind == FRAME_KERNEL)
        buffer_append_text(line, "_[k]");
}

static int write_folded(const CallTree *tree, const Coverage *coverage, FILE *file) {
    const EventType *event = &coverage->event;
    uint64_t divisor =
        streq(event->name, "cpu") && !coverage->has_several_events && event->period > 0
            ? event->period
            : 1;
    CLEANUP(stack_text_clear) StackText stack = {0};
    size_t depth = 0;
    for (uint32_t i = 0; (i = call_tree_next(tree, i, false, &depth)) != 0 && !ferror(file);) {
        uint64_t self = tree->nodes.items[i].self;
        stack_text_start_frame(&stack, depth, ';');
        append_folded_name(&stack.text, tree, i);
        if (stack_text_end_frame(&stack) < 0)
            return -ENOMEM;
        if (self == 0)
            continue;
        buffer_u8(&stack.text, ' ');
        buffer_decimal(&stack.text, MAX((self + divisor / 2) / divisor, 1));
        buffer_u8(&stack.text, '\n');
        if (buffer_write(&stack.text, file) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* What one of speedscope's profiles is made of: a node of a tree, and all below it. */
typedef struct Branch {
    const CallTree *tree;
    uint32_t top;
    size_t first_frame; /* where the tree's names start among the file's frames */
} Branch;

/* Writes the stacks, and appends their weights to `weights`. */
static int write_speedscope_stacks(Branch branch, FILE *file, Buffer *weights) {
    CLEANUP(stack_text_clear) StackText stack = {0};
    const CallTree *tree = branch.tree;
    /* The top is a frame too, unless it is the root. */
    size_t above = branch.top == 0 ? 0 : THREAD_DEPTH - 1,
           depth = branch.top == 0 ? 0 : THREAD_DEPTH;
    size_t written = 0;
    uint32_t i = branch.top ?: call_tree_next(tree, 0, false, &depth);
    for (; i != 0 && (branch.top == 0 || i == branch.top || depth > THREAD_DEPTH);
         i = call_tree_next(tree, i, false, &depth)) {
        uint64_t self = tree->nodes.items[i].self;
        stack_text_start_frame(&stack, depth - above, ',');
        buffer_decimal(&stack.text, branch.first_frame + call_tree_name_id(tree, i));
        if (stack_text_end_frame(&stack) < 0)
            return -ENOMEM;
        if (self == 0)
            continue;
        buffer_append_text(weights, written ? "," : "");
        buffer_decimal(weights, self);
        (void)fputs(written++ ? ",\n[" : "\n[", file);
        buffer_u8(&stack.text, ']');
        if (buffer_write(&stack.text, file) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int write_speedscope_profile(Branch branch, Buffer *name, const char *unit, FILE *file) {
    CLEANUP(buffer_clear) Buffer text = {0};
    buffer_append_text(&text, "{\"type\":\"sampled\",\"name\":");
    json_append_text(&text, buffer_text(name) ?: "");
    buffer_printf(&text, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64 ",\"samples\":[",
                  streq(unit, "nanoseconds") || streq(unit, "bytes") ? unit : "none",
                  branch.tree->nodes.items[branch.top].total);
    if (buffer_write(&text, file) < 0)
        return -ENOMEM;
    buffer_append_text(&text, "],\"weights\":[");
    int r = write_speedscope_stacks(branch, file, &text);
    buffer_append_text(&text, "]}");
    return r ?: buffer_write(&text, file);
}

/* `threads` has a level of apps, and below it one of threads. */
static int write_speedscope_threads(const CallTree *threads, size_t first_frame, const char *unit,
                                    FILE *file) {
    const CallNode *nodes = threads->nodes.items;
    int r = 0;
    size_t depth = 0;
    for (uint32_t i = 0; r == 0 && threads->nodes.count > 0 &&
                         (i = call_tree_next(threads, i, depth == THREAD_DEPTH, &depth)) != 0;) {
        if (depth != THREAD_DEPTH)
            continue;
        CLEANUP(buffer_clear) Buffer name = {0};
        buffer_printf(&name, "%s: %s", nodes[nodes[i].parent].name, nodes[i].name);
        (void)fputs(",\n", file);
        r = write_speedscope_profile((Branch){threads, i, first_frame}, &name, unit, file);
    }
    return r;
}

static void append_speedscope_frames(Buffer *text, const CallTree *tree, size_t first_frame) {
    for (size_t i = 0; i < tree->names.count; i++) {
        buffer_append_text(text, first_frame + i == 0 ? "\n{\"name\":" : ",\n{\"name\":");
        json_append_text(text, table_key(&tree->names, i));
        buffer_u8(text, '}');
    }
}

/* Leaves the tree empty for a window so long that it was estimated, as reading threads would take
 * every sample, and where thinning has lost them. */
static int query_threads(const Query *query, const Coverage *coverage, CallTree *tree) {
    static const Key by_thread[THREAD_DEPTH] = {{KEY_APP}, {KEY_THREAD}};
    if (coverage->is_estimate || coverage->samples == 0)
        return 0;
    CLEANUP(profile_clear) Profile profile = {0};
    ProfileOptions options = {by_thread, THREAD_DEPTH, .may_estimate = true};
    int r = query_profile(query, &options, &profile, NULL);
    if (r < 0 || profile.coverage.thinned_skipped)
        return r;
    return call_tree_add(tree, &profile, &(CallTreeOptions){.key_count = THREAD_DEPTH})
               ?: call_tree_link(tree, CALL_ORDER_TOTAL);
}

/* The first profile has everything, and one for each thread's name follows. */
static int write_speedscope(const Query *query, const CallTree *tree, const Coverage *coverage,
                            FILE *file) {
    CLEANUP(call_tree_clear) CallTree threads = {0};
    int r = query_threads(query, coverage, &threads);
    if (r < 0)
        return r;
    CLEANUP(buffer_clear) Buffer text = {0}, name = {0};
    buffer_append_text(&text,
                       "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                       "\"exporter\":\"retroprof@" RETROPROF_VERSION "\",\"shared\":{\"frames\":[");
    append_speedscope_frames(&text, tree, 0);
    append_speedscope_frames(&text, &threads, tree->names.count);
    buffer_append_text(&text, "]},\"profiles\":[");
    buffer_printf(&name, "%s, ", coverage->event.name);
    summary_append_window(coverage, &name);
    const char *unit = coverage->event.unit;
    r = buffer_write(&text, file)
            ?: write_speedscope_profile((Branch){tree}, &name, unit, file)
            ?: write_speedscope_threads(&threads, tree->names.count, unit, file);
    (void)fputs("]}\n", file);
    return r;
}

static int add_pprof_entry(Pprof *pprof, const Profile *profile, const ProfileEntry *entry) {
    Frame *stack[STORE_MAX_DEPTH + 1];
    size_t start = ELEMENTSOF(stack);
    for (uint32_t node = entry->node; node != 0 && start > 0;
         node = profile->nodes.items[node].parent)
        stack[--start] = &profile->frames.items[profile->nodes.items[node].frame];
    Label labels[ELEMENTSOF(keys)];
    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        labels[i] = (Label){key_name(keys[i]), profile->groups.items[entry->group].values[i]};
    return pprof_add(pprof, stack + start, ELEMENTSOF(stack) - start, labels, ELEMENTSOF(labels),
                     &entry->amount);
}

/* The file may travel without what was printed beside it, as when a browser saves it. */
static void add_pprof_warnings(Pprof *pprof, const Profile *profile) {
    json_auto_t *warnings = warnings_json(&profile->coverage);
    warnings_add_pruning(warnings, profile->pruned_value, profile->coverage.value);
    for (size_t i = 0; i < json_array_size(warnings); i++)
        pprof_add_comment(pprof, json_string_value(json_array_get(warnings, i)));
}

static int write_pprof(const Profile *profile, FILE *file) {
    CLEANUP(pprof_freep) Pprof *pprof = NULL;
    int r = pprof_new(&pprof);
    if (r == 0)
        add_pprof_warnings(pprof, profile);
    ARRAY_FOREACH(entry, &profile->entries)
        if (r >= 0)
            r = add_pprof_entry(pprof, profile, entry);

    const Coverage *coverage = &profile->coverage;
    CLEANUP(buffer_clear) Buffer message = {0};
    CLEANUP(buffer_clear) Buffer compressed = {0};
    Span window = {MAX(coverage->since, 0), MAX(coverage->until, 0)};
    if (r < 0 || (r = pprof_encode(pprof, &coverage->event, window, &message)) < 0 ||
        (r = pprof_compress(&message, &compressed)) < 0)
        return r;
    return buffer_write(&compressed, file);
}

static int write_profile(const Query *query, const Profile *profile, ExportFormat format,
                         FILE *file) {
    if (format == EXPORT_PPROF)
        return write_pprof(profile, file);
    CLEANUP(call_tree_clear) CallTree tree = {0};
    if (call_tree_add(&tree, profile, &(CallTreeOptions){.key_count = 1}) < 0 ||
        call_tree_link(&tree, CALL_ORDER_NAME) < 0)
        return -ENOMEM;
    return format == EXPORT_FOLDED ? write_folded(&tree, &profile->coverage, file)
                                   : write_speedscope(query, &tree, &profile->coverage, file);
}

typedef struct LineWriter {
    FILE *file;
    JsonlWriter jsonl;
    Buffer line;
} LineWriter;

static int write_line(void *context, const Sample *sample) {
    LineWriter *writer = context;
    jsonl_writer_append(&writer->jsonl, &writer->line, sample);
    int r = buffer_write(&writer->line, writer->file);
    return r >= 0 && ferror(writer->file) ? negative_errno() : r;
}

static int write_jsonl(const Query *query, FILE *file, Coverage *ret, Error *error) {
    LineWriter writer = {file};
    int r = query_samples(query, write_line, &writer, ret, error);
    buffer_clear(&writer.line);
    jsonl_writer_clear(&writer.jsonl);
    return r < 0 && ferror(file) ? error_set(error, r, "cannot write the export: %m") : r;
}

static int write_perfetto(const Query *query, FILE *file, Coverage *ret, Error *error) {
    CLEANUP(thread_states_clear) ThreadStates states = {0};
    int r = thread_states_query(query, PERFETTO_MAX_SPANS, &states, error);
    if (r < 0)
        return r;
    if (states.threads.count > 0 &&
        states.threads.items[0].host != states.threads.items[states.threads.count - 1].host)
        return error_set(error, -EDOM, "a Perfetto trace is of one host; choose one with --host");
    if (perfetto_write(&states, file) < 0)
        return error_out_of_memory(error);
    *ret = states.coverage;
    states.coverage = (Coverage){0};
    return 0;
}

int export_write(const Query *query, ExportFormat format, FILE *file, Profile *ret, Error *error) {
    CLEANUP(profile_clear) Profile profile = {0};
    ProfileOptions options = {
        .keys = keys,
        .key_count = format == EXPORT_PPROF ? ELEMENTSOF(keys) : 1,
        .may_estimate = true,
        .with_lines = format == EXPORT_PPROF,
    };
    bool is_summed = !export_keeps_samples(format);
    int r = is_summed
                ? query_profile(query, &options, &profile, error)
                : (format == EXPORT_JSONL  ? write_jsonl
                   : format == EXPORT_JFR  ? jfr_write
                   : format == EXPORT_OTLP ? otlp_write
                                           : write_perfetto)(query, file, &profile.coverage, error);
    if (r < 0)
        return r;
    if (is_summed && (r = write_profile(query, &profile, format, file)) < 0)
        return error_set(error, r, "cannot make the %s export: %m", format_names[format]);
    *ret = profile;
    profile = (Profile){0};
    return 0;
}
