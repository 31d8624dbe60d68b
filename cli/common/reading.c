#include "cli/common/reading.h"

#include <malloc.h>
#include <sys/mman.h>

#include "base/log.h"
#include "cli/common/foreign_files.h"
#include "report/checks.h"
#include "report/command.h"
#include "store/listing.h"

#define DEFAULT_TIME_LIMIT (10 * NSEC_PER_MINUTE)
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
    {NAMES("through"), READING_SELECTORS, 0, "FUNCTION",
     "Only stacks with this frame; repeated, with them all"},
    {NAMES("frames"), READING_SELECTORS, 0, "KINDS",
     "Show only app, native, kernel or a language's frames"},
    {NAMES("leaf"), READING_SELECTORS, 0, "own|any", "End stacks at the program's own function"},
    {NAMES("idle"), READING_SELECTORS, 0, "hide|show", "Threads that only wait for work"},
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
        return error_set(error, -EINVAL,
                         "only top and diff's table group by function, module or line");
    return r;
}

static void parse_command_line(Reading *reading, const Usage *own, ReadingFlags flags, int argc,
                               char **argv) {
    Option selection[2 * ELEMENTSOF(selection_flags) + 4] = {{0}}, *next = selection;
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
    if (flags & READING_ESTIMATES)
        *next++ = (Option){"exact",     0,
                           NULL,        "Read every sample, even of a long window",
                           option_flag, &reading->is_exact};
    if (flags & READING_SELECTORS && !(flags & READING_RESIDENT)) {
        reading->time_limit = DEFAULT_TIME_LIMIT;
        *next++ = (Option){"timeout",   0,
                           "SPAN",      "The longest that summing may take (10min)",
                           option_span, &reading->time_limit};
    }
    if (flags & READING_SELECTORS)
        *next = (Option){"debug-dir", 0,
                         "DIR",       "Look for debug files here too",
                         option_list, &reading->debug_folders};

    Terminal *terminal = &reading->terminal;
    terminal->may_page = flags & READING_TABLE;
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
    reading->query.is_exact = reading->is_exact;
    reading->query.time_limit = reading->time_limit;
    reading->query.hooks =
        (QueryHooks){terminal_show_progress, &reading->terminal, name_late, reading->late_names};
    return 0;
}

/* Page faults would take a quarter of a short report's time. So the heap starts large and on huge
 * pages, and keeps what is freed. Only what is touched counts as memory. */
static void prepare_heap(void) {
    mallopt(M_TOP_PAD, HEAP_START_SIZE);
    mallopt(M_MMAP_THRESHOLD, HEAP_START_SIZE / 4);
    mallopt(M_ARENA_MAX, 1); /* so that what one thread frees serves the others */
    mallopt(M_MXFAST, 0);    /* sweeping up many small blocks costs more than it saves */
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
    if (r < 0)
        return usage_error(reading->verb, "%s", error.message);
    Request *request = &reading->request;
    EventChoice choice = !(flags & READING_SELECTORS) || flags & READING_OWN_EVENTS
                             ? EVENT_CHOICE_NONE
                         : flags & READING_ANY_EVENT ? EVENT_CHOICE_CONVERTED
                                                     : EVENT_CHOICE_ANY_FILE;
    r = foreign_files_open(request, choice, &error)
            ?: request_resolve(request, request->now, &error);
    return r < 0 ? exit_failure(&error) : EXIT_SUCCESS;
}

int reading_default_events(Reading *reading, const char *list, Error *error) {
    Request *request = &reading->request;
    if (request->selection.keys[KEY_EVENT].count > 0)
        return 0;
    CLEANUP(coverage_clear) Coverage coverage = {0};
    CLEANUP(freep) char *names = strdup(list);
    int r = names ? query_coverage(&reading->query, &coverage, error) : error_out_of_memory(error);
    for (char *rest = names, *name; r >= 0 && (name = strsep(&rest, ","));)
        if (coverage_find_event(&coverage, name))
            r = request_set(request, "event", name, error);
    return r ?: request_resolve(request, request->now, error);
}

static bool selects_only(const Reading *reading, const char *const *events) {
    const Patterns *selected = &reading->request.selection.keys[KEY_EVENT];
    while (selected->count == 1 && *events && strcasecmp(selected->items[0], *events) != 0)
        events++;
    return selected->count == 1 && *events;
}

int reading_lead_with_answer(Reading *reading, bool ranks_code) {
    static const char *const first_release[] = {"off-cpu", EVENT_WALL, "lock", NULL};
    static const char *const with_idle[] = {"off-cpu", EVENT_WALL, "wakeup", NULL};
    static const char *const in_libraries[] = {"off-cpu", EVENT_WALL, "lock", "wakeup",
                                               "growth",  "malloc",   NULL};
    /* Scripts rely on the rows that those have always had. */
    if (reading->json && selects_only(reading, first_release))
        return EXIT_SUCCESS;
    Request *request = &reading->request;
    Error error;
    int r = 0;
    /* Whoever asks for certain frames wants them, idle or not. */
    if (selects_only(reading, with_idle) && !request_get(request, "idle") &&
        !request_get(request, "match"))
        r = request_set(request, "idle", "hide", &error);
    if (r >= 0 && ranks_code && selects_only(reading, in_libraries) &&
        !request_get(request, "leaf") && !request_get(request, "frames"))
        r = request_set(request, "leaf", "own", &error);
    r = r ?: request_resolve(request, request->now, &error);
    return r < 0 ? exit_failure(&error) : EXIT_SUCCESS;
}

static const char *default_keys(const Reading *reading) {
    if (selects_only(reading, (const char *[]){"run", NULL}))
        return "app,thread";
    if (!selects_only(reading, (const char *[]){"heap", NULL}))
        return "function";
    return check_has_label(&reading->query, "holder") ? "holder,class"
           : check_has_label(&reading->query, "path") ? "path,class"
                                                      : "function";
}

int reading_default_grouping(Reading *reading, Grouping *grouping) {
    Error error;
    bool is_given = grouping->key_count > 0 || grouping->code != CODE_KEY_NONE;
    return is_given || grouping_add(grouping, default_keys(reading), &error) >= 0
               ? EXIT_SUCCESS
               : exit_failure(&error);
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

int reading_exit_status(Reading *reading, int result, const Error *error) {
    if (result != -EDOM)
        return result < 0 ? reading_failure(reading, error) : EXIT_SUCCESS;
    terminal_hide_progress(&reading->terminal);
    CLEANUP(buffer_clear) Buffer text = {0};
    command_append_sentence(&text, error->message, &reading->request);
    return usage_error(reading->verb, "%s", buffer_text(&text) ?: error->message);
}
