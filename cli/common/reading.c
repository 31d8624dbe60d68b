#include "cli/common/reading.h"

#include <malloc.h>
#include <sys/mman.h>

#include "base/log.h"
#include "cli/common/hints.h"
#include "query/profile.h"
#include "query/report/conditions.h"
#include "query/report/summary.h"
#include "store/writer.h"

#define HEAP_START_SIZE (64 << 20)
#define HUGE_PAGE_SIZE ((uintptr_t)2 << 20)

typedef struct SelectionFlag {
    const char *name, *base_name;
    ReadingFlags needs;
    char letter;
    const char *value_name, *help;
} SelectionFlag;

#define NAMES(name) name, REQUEST_BASE_PREFIX name

static const SelectionFlag selection_flags[] = {
    {NAMES("store"), 0, 0, "PATH", "A store folder or a snapshot; repeat it to merge"},
    {NAMES("since"), READING_WINDOW, 'S', "TIME", "From 14:30, 10min (ago), 'yesterday 9pm', ..."},
    {NAMES("until"), READING_WINDOW, 'U', "TIME", "Up to this time, or +5min after --since"},
    {NAMES("around"), READING_WINDOW, 0, "TIME", "30 seconds either side of this time"},
    {NAMES("event"), READING_SELECTORS, 'e', "NAME", "cpu (the default), off-cpu, wall, disk, ..."},
    {NAMES("events"), READING_SELECTORS, 0, "NAME", NULL},
    {NAMES("app"), READING_SELECTORS, 0, "NAME", "Only this app, such as orders.jar or 'backup*'"},
    {NAMES("process"), READING_SELECTORS, 0, "NAME", "Only processes of this kernel name"},
    {NAMES("pid"), READING_SELECTORS, 'p', "PID", "Only this process"},
    {NAMES("descendants"), READING_SELECTORS, 0, "PID", "Only this process and those it started"},
    {NAMES("thread"), READING_SELECTORS, 0, "NAME", "Only threads of this name"},
    {NAMES("tid"), READING_SELECTORS, 0, "TID", "Only this thread"},
    {NAMES("user"), READING_SELECTORS, 0, "USER", "Only this user's processes"},
    {NAMES("cpu"), READING_SELECTORS, 0, "NUMBER", "Only this CPU"},
    {NAMES("unit"), READING_SELECTORS, 'u', "UNIT", "Only this systemd unit; .service is implied"},
    {NAMES("cgroup"), READING_SELECTORS, 0, "PATH", "Only this cgroup and those below it"},
    {NAMES("container"), READING_SELECTORS, 0, "ID", "Only this container, by name or id prefix"},
    {NAMES("pod"), READING_SELECTORS, 0, "NAME", "Only this Kubernetes pod"},
    {NAMES("host"), READING_SELECTORS, 0, "NAME", "Only this host"},
    {NAMES("label"), READING_SELECTORS, 0, "KEY=VALUE", "Only samples with this label"},
    {NAMES("match"), READING_SELECTORS, 0, "REGEX", "Only samples with a frame that matches"},
    {NAMES("exclude"), READING_SELECTORS, 0, "REGEX", "No samples with a frame that matches"},
    {NAMES("frames"), READING_SELECTORS, 0, "KINDS",
     "Show only ruby, java, native or kernel frames"},
    {REQUEST_BASE_PREFIX "offset", NULL, READING_BASE, 0, "SPAN",
     "The base lies this much earlier, such as 1d"},
};

static int option_request(const Option *option, const char *value, Error *error) {
    return request_set(option->target, option->name, value, error);
}

int option_grouping(const Option *option, const char *value, Error *error) {
    return grouping_add(option->target, value, error);
}

int option_levels(const Option *option, const char *value, Error *error) {
    int r = grouping_add(option->target, value, error);
    if (r >= 0 && ((Grouping *)option->target)->code != CODE_KEY_NONE)
        return error_set(error, -EINVAL, "only top and diff's table group by function or module");
    return r;
}

static void parse_command_line(Reading *reading, const Usage *own, ReadingFlags flags, int argc,
                               char **argv) {
    Option selection[2 * ELEMENTSOF(selection_flags) + 2] = {{0}}, *next = selection;
    for (size_t i = 0; i < ELEMENTSOF(selection_flags); i++) {
        const SelectionFlag *flag = &selection_flags[i];
        if (flag->needs & ~flags)
            continue;
        *next++ = (Option){flag->name, flag->letter,   flag->value_name,
                           flag->help, option_request, &reading->request};
        if (flag->base_name && (flags & READING_BASE))
            *next++ =
                (Option){flag->base_name, 0, "VALUE", NULL, option_request, &reading->request};
    }
    if (flags & READING_SELECTORS)
        *next = (Option){"debug-dir", 0,
                         "DIR",       "Look for debug files here too",
                         option_list, &reading->debug_folders};

    Terminal *terminal = &reading->terminal;
    const Option table[] = {
        {"json", 0, NULL, "Print one JSON object", option_flag, &reading->json},
        {"full", 'l', NULL, "Do not shorten names to fit", option_flag, &terminal->full_names},
        {"no-pager", 0, NULL, "Do not use a pager", option_flag, &terminal->no_pager},
        {0},
    };
    const Option *const shared[] = {selection, flags & READING_TABLE ? table : NULL, NULL};
    Usage usage = *own;
    usage.shared_options = shared;
    reading->operands = options_parse(&usage, argc, argv);
}

static const char *default_store(void) {
    if (access(STORE_DEFAULT_PATH, F_OK) == 0 || errno != ENOENT ||
        access(RECORD_DEFAULT_PATH, F_OK) < 0)
        return STORE_DEFAULT_PATH;
    log_info("reading ./" RECORD_DEFAULT_PATH ", as there is no " STORE_DEFAULT_PATH);
    return RECORD_DEFAULT_PATH;
}

static const char *name_late(void *context, const Frame *frame) {
    return late_names_find(context, frame->build_id, frame->address);
}

int reading_resolve(Reading *reading, Error *error) {
    Request *request = &reading->request;
    int r =
        request_get(request, "store") ? 0 : request_set(request, "store", default_store(), error);
    if (r < 0 || (r = request_resolve(request, clock_now(CLOCK_REALTIME), error)) < 0)
        return r;
    if (ARRAY_PUSH(&reading->debug_folders, NULL) < 0)
        return error_out_of_memory(error);
    if ((r = late_names_new(reading->debug_folders.items, &reading->late_names, error)) < 0)
        return r;
    terminal_detect(&reading->terminal);
    reading->query = request_query(request);
    reading->query.hooks =
        (QueryHooks){terminal_show_progress, &reading->terminal, name_late, reading->late_names};
    return 0;
}

/* Page faults would take a quarter of a short report's time. So the heap starts large and on huge
 * pages, and keeps what is freed. Only what is touched counts as memory. */
static void prepare_heap(void) {
    mallopt(M_TOP_PAD, HEAP_START_SIZE);
    mallopt(M_MMAP_THRESHOLD, HEAP_START_SIZE / 4);
    mallopt(M_MXFAST, 0); /* sweeping up many small blocks costs more than it saves */
    void *volatile block = malloc(HEAP_START_SIZE / 8);
    uintptr_t start = ((uintptr_t)block + HUGE_PAGE_SIZE - 1) & -HUGE_PAGE_SIZE;
    if (block)
        (void)madvise((void *)start, HEAP_START_SIZE, MADV_HUGEPAGE);
    free(block);
}

int reading_start(Reading *reading, const Usage *usage, ReadingFlags flags, int argc, char **argv) {
    if (!(flags & READING_RESIDENT))
        prepare_heap();
    reading->verb = argv[0];
    parse_command_line(reading, usage, flags, argc, argv);
    Error error;
    int r = reading_resolve(reading, &error);
    if (r == -ENOMEM)
        return exit_failure(&error);
    return r < 0 ? usage_error(reading->verb, "%s", error.message) : EXIT_SUCCESS;
}

void reading_clear(Reading *reading) {
    late_names_freep(&reading->late_names);
    terminal_close(&reading->terminal);
    request_clear(&reading->request);
    array_clear(&reading->debug_folders);
}

int reading_failure(Reading *reading, const Error *error) {
    terminal_hide_progress(&reading->terminal);
    return exit_failure(error);
}

json_t *reading_summary(Reading *reading, const Coverage *coverage, uint64_t pruned_value) {
    return conditions_summary_json(&reading->query, coverage, pruned_value);
}

int reading_comment(Reading *reading, const Coverage *coverage, const json_t *summary) {
    terminal_hide_progress(&reading->terminal);
    if (!summary)
        return exit_out_of_memory();
    const json_t *warnings = json_object_get(summary, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        log_warning("warning: %s", json_string_value(json_array_get(warnings, i)));
    if (coverage && coverage->samples == 0)
        return hint_empty_selection(reading->verb, &reading->query, "no samples match");
    return coverage && !reading->keeps_events_apart
               ? hint_check_events(reading->verb, &reading->query)
               : EXIT_SUCCESS;
}

void reading_print_heading(Reading *reading, const char *title, const Coverage *coverage) {
    terminal_start_pager(&reading->terminal);
    CLEANUP(buffer_clear) Buffer totals = {0}, window = {0}, gaps = {0};
    buffer_append_text(&totals, title ?: "");
    summary_append_totals(coverage, &totals);
    terminal_print_line(&reading->terminal, STYLE_BOLD, buffer_text(&totals));
    summary_append_window(coverage, &window);
    terminal_print_line(&reading->terminal, NULL, buffer_text(&window));
    summary_append_gaps(coverage, &gaps);
    if (gaps.bytes.count > 0)
        terminal_print_line(&reading->terminal, STYLE_YELLOW, buffer_text(&gaps));
    putchar('\n');
}

int reading_print_json(Reading *reading, const json_t *object) {
    if (!object)
        return exit_out_of_memory();
    size_t flags = JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9) |
                   (reading->terminal.width ? JSON_INDENT(2) : JSON_COMPACT);
    terminal_start_pager(&reading->terminal);
    if (json_dumpf(object, stdout, flags) < 0 && !ferror(stdout))
        return exit_out_of_memory();
    putchar('\n');
    return EXIT_SUCCESS;
}

/* For a program: row by row, as Jansson would take longer than the query. */
static int stream_json_rows(const json_t *summary, GridRows rows) {
    CLEANUP(buffer_clear) Buffer text = {0};
    json_append_value(&text, summary);
    text.bytes.count -= !text.failed;
    buffer_append_text(&text, ",\"rows\":[");
    for (size_t i = 0; i < rows.count && !ferror(stdout) && buffer_write(&text, stdout) >= 0; i++) {
        json_auto_t *row = rows.make(rows.context, i);
        buffer_append_text(&text, i > 0 ? "," : "");
        json_append_value(&text, row);
    }
    buffer_append_text(&text, "]}\n");
    return buffer_write(&text, stdout) < 0 ? exit_out_of_memory() : EXIT_SUCCESS;
}

int reading_print_json_rows(Reading *reading, json_t *summary, GridRows rows) {
    if (reading->terminal.width == 0)
        return stream_json_rows(summary, rows);
    json_t *array = json_array();
    int r = json_object_set_new(summary, "rows", array);
    for (size_t i = 0; r == 0 && i < rows.count; i++)
        r = json_array_append_new(array, rows.make(rows.context, i));
    return reading_print_json(reading, r < 0 ? NULL : summary);
}

int reading_print_report(Reading *reading, const Coverage *coverage, json_t *summary,
                         const Grid *grid, GridRows rows) {
    int status = reading_comment(reading, coverage, summary);
    if (status != EXIT_SUCCESS)
        return status;
    if (reading->json)
        return reading_print_json_rows(reading, summary, rows);
    if (coverage->samples == 0)
        return EXIT_SUCCESS;
    if (rows.count == 0 && reading->request.selection.frame_kinds)
        log_info("no selected sample has a frame of the kinds that --frames names");
    reading_print_heading(reading, NULL, coverage);
    return grid_print(grid, rows, &reading->terminal) < 0 ? exit_out_of_memory() : EXIT_SUCCESS;
}

void reading_log_written(const char *path, const Coverage *coverage) {
    CLEANUP(buffer_clear) Buffer text = {0}, gaps = {0};
    summary_append_window(coverage, &text);
    summary_append_gaps(coverage, &gaps);
    log_info("wrote %s: %s samples, %s%s%s", path, format_count(coverage->samples).text,
             buffer_text(&text) ?: "", gaps.bytes.count ? "; " : "", buffer_text(&gaps) ?: "");
}
