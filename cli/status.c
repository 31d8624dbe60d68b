#include <stdarg.h>

#include "base/log.h"
#include "cli/common/hints.h"
#include "cli/common/report.h"
#include "cli/push/state.h"
#include "cli/verbs.h"
#include "formats/prometheus.h"
#include "query/event_counts.h"
#include "report/command.h"
#include "report/health.h"
#include "report/runtimes.h"
#include "report/summary.h"
#include "report/time_format.h"

#define LABEL_WIDTH 13
#define CHECK_BUDGET NSEC_PER_SEC

static void PRINTF_LIKE(3, 4)
    print_field(const Terminal *terminal, const char *label, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    printf("%s%*s%s%s ", terminal_style(terminal, STYLE_BOLD), LABEL_WIDTH, label,
           *label ? ":" : " ", terminal_style(terminal, STYLE_PLAIN));
    terminal_print_after_label(terminal, NULL, LABEL_WIDTH + strlen(": "), text);
}

/* Without a label of their own they are indented, as the parts of the line above. */
static void print_tallies(const Terminal *terminal, const Coverage *coverage, const char *label,
                          const char *prefix) {
    const char *indent = *label ? "" : "  ";
    ARRAY_FOREACH(tally, &coverage->tallies) {
        const char *reason = startswith(tally->name, prefix);
        if (!reason || tally->amount == 0)
            continue;
        print_field(terminal, label, "%s%s: %s", indent, reason, format_count(tally->amount).text);
        label = "";
    }
}

static void print_limits(const Terminal *terminal, const Coverage *coverage, const json_t *store) {
    if (coverage->store.max_size == 0)
        return;
    nsec_t max_age = coverage->store.max_age;
    print_field(terminal, "Limits", "%s, %s", format_size(coverage->store.max_size).text,
                format_span(max_age).text);
    const json_t *full = json_object_get(store, "days_that_fit");
    const json_t *thinned = json_object_get(store, "days_that_fit_thinned");
    if (json_is_number(full))
        print_field(terminal, "Room for", "%.1f days in full at this rate",
                    json_number_value(full));
    else
        print_field(terminal, "Room for", "too early to tell how many days");
    if (json_is_number(thinned))
        print_field(terminal, "", "%.1f more days thinned", json_number_value(thinned));
    if (max_age > 0 &&
        json_number_value(full) + json_number_value(thinned) > share_of(max_age, NSEC_PER_DAY))
        print_field(terminal, "", "but max-age keeps only the last %s",
                    format_span_in_words(max_age).text);
}

static void print_store(const Reading *reading, const Coverage *coverage, const json_t *store) {
    const Terminal *terminal = &reading->terminal;
    for (size_t i = 0; i < reading->query.store_count; i++)
        print_field(terminal, i == 0 ? "Store" : "", "%s", reading->query.stores[i]);
    const json_t *hosts = json_object_get(store, "hosts");
    for (size_t i = 0; i < json_array_size(hosts); i++)
        print_field(terminal, i == 0 ? "Host" : "", "%s",
                    json_string_value(json_array_get(hosts, i)));
    nsec_t first = coverage->store.first, last = coverage->store.last;
    if (last == 0) {
        print_field(terminal, "Covers", "nothing yet");
        return;
    }
    print_field(terminal, "Covers", "%s (%s)", time_format_range(first, last).text,
                format_span(last - first).text);
    if (last <= reading->request.now)
        print_field(terminal, "Newest", "%s ago", format_span(reading->request.now - last).text);
    uint64_t size = coverage->store.size + coverage->store.sums_size;
    print_field(
        terminal, "Size", "%s in %zu segment%s: %s samples, %.1f bytes each",
        format_size(size).text, coverage->store.segments, coverage->store.segments == 1 ? "" : "s",
        format_count(coverage->store.samples).text, share_of(size, coverage->store.samples));
    if (coverage->store.thinned_segments > 0)
        print_field(terminal, "Thinned", "up to %s (%s)",
                    time_format(coverage->store.thinned_until).text,
                    format_size(coverage->store.thinned_size).text);
    print_limits(terminal, coverage, store);
}

static void print_damage(const Reading *reading, const json_t *store) {
    const Terminal *terminal = &reading->terminal;
    const json_t *share = json_object_get(store, "checked_share");
    if (!json_is_number(share))
        return;
    uint64_t places = json_integer_value(json_object_get(store, "damaged_places"));
    char found[48] = "none";
    if (places > 0)
        (void)snprintf(found, sizeof(found), "%s place%s", format_count(places).text,
                       places == 1 ? "" : "s");
    UnitText size = format_size(json_integer_value(json_object_get(store, "checked_size")));
    if (json_number_value(share) >= 1) {
        print_field(terminal, "Damage", "%s; checked the checksums of all %s", found, size.text);
        return;
    }
    CLEANUP(buffer_clear) Buffer advice = {0};
    command_append_sentence(&advice, "'retroprof verify' reads all", &reading->request);
    print_field(terminal, "Damage", "%s so far; checked the checksums of %s (%d%%), and %s", found,
                size.text, (int)(100 * json_number_value(share)), buffer_text(&advice) ?: "");
}

static bool has_window(const Reading *reading) {
    const Selection *selection = &reading->request.selection;
    return selection->since != TIME_MIN || selection->until != TIME_MAX;
}

static void print_window(const Reading *reading, const Coverage *coverage) {
    const Terminal *terminal = &reading->terminal;
    CLEANUP(buffer_clear) Buffer window = {0}, gaps = {0};
    summary_append_window(coverage, &window);
    if (has_window(reading))
        print_field(terminal, "Window", "%s", buffer_text(&window) ?: "");
    summary_append_gaps(coverage, &gaps);
    print_field(terminal, "Gaps", "%s", gaps.bytes.count ? buffer_text(&gaps) ?: "" : "none");
    const char *label = "Events";
    ARRAY_FOREACH(event, &coverage->events) {
        if (!event->has_stacks)
            continue;
        char frequency[32] = "";
        if (event->type.period > 0)
            (void)snprintf(frequency, sizeof(frequency), " at %.0f Hz",
                           share_of(NSEC_PER_SEC, event->type.period));
        print_field(terminal, label, "%s: %s sample%s%s", event->type.name,
                    format_count(event->samples).text, event->samples == 1 ? "" : "s", frequency);
        label = "";
    }
}

static void print_share(const Terminal *terminal, const char *label, const json_t *share) {
    if (json_is_number(share))
        print_field(terminal, label, "%.2f%%", 100 * json_number_value(share));
}

static void print_runtimes(const Terminal *terminal, const json_t *rows) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        CLEANUP(buffer_clear) Buffer text = {0};
        runtimes_append_row(json_array_get(rows, i), &text);
        print_field(terminal, i == 0 ? "Runtimes" : "", "%s", buffer_text(&text) ?: "");
    }
}

static void print_quality(const Reading *reading, const Coverage *coverage, const json_t *health) {
    const json_t *quality = json_object_get(health, "quality");
    const Terminal *terminal = &reading->terminal;
    print_share(terminal, "Whole stacks", json_object_get(quality, "whole_stacks"));
    print_tallies(terminal, coverage, "Incomplete", "incomplete.");
    print_share(terminal, "Named frames", json_object_get(quality, "named_frames"));
    print_tallies(terminal, coverage, "Unnamed", "unnamed.");
    print_runtimes(terminal, json_object_get(health, "runtimes"));
    print_field(terminal, "Lost samples", "%s",
                format_count(coverage_tally_sum(coverage, "lost.")).text);
    print_tallies(terminal, coverage, "", "lost.");
    uint64_t missed = coverage_tally_sum(coverage, "missed.");
    if (missed > 0)
        print_field(terminal, "Missed events", "%s", format_count(missed).text);
    print_tallies(terminal, coverage, "", "missed.");
    if (has_window(reading) && coverage->tallies.count > 0)
        print_field(
            terminal, "",
            "Reasons, runtimes and losses count the whole segments that the window touches.");
    ARRAY_FOREACH(note, &coverage->notes)
        print_field(terminal, note == coverage->notes.items ? "Notes" : "", "%s: %s", note->key,
                    note->text);
}

static void print_push(const Terminal *terminal, const json_t *push) {
    if (!push)
        return;
    double lag = json_number_value(json_object_get(push, "lag_seconds"));
    print_field(terminal, "Push lag", "%s", format_span((nsec_t)(lag * NSEC_PER_SEC)).text);
    const char *key;
    const json_t *count;
    json_object_foreach((json_t *)push, key, count) {
        if (json_integer_value(count) > 0)
            print_field(terminal, "", "  %s: %s", key,
                        format_count(json_integer_value(count)).text);
    }
}

static int print_text(Reading *reading, const Coverage *coverage, const json_t *health) {
    static const Column columns[] = {
        {"frames_share", "FRAMES", COLUMN_SHARE},
        {"self_share", "SELF", COLUMN_SHARE},
        {"module", NULL, COLUMN_TEXT},
        {"build_id", "BUILD ID", COLUMN_TEXT},
        {0},
    };
    Terminal *terminal = &reading->terminal;
    terminal_start_pager(terminal);
    print_store(reading, coverage, json_object_get(health, "store"));
    print_damage(reading, json_object_get(health, "store"));
    print_window(reading, coverage);
    print_quality(reading, coverage, health);
    print_push(terminal, json_object_get(health, "push"));

    const json_t *rows = json_object_get(health, "rows");
    if (json_array_size(rows) > 0) {
        putchar('\n');
        terminal_print_line(
            terminal, NULL,
            "Debug symbols for these binaries would name the most frames, past ones too:");
    }
    Grid grid = {0};
    grid_add(&grid, columns);
    return report_print_grid(reading, &grid, grid_rows_of(rows));
}

static int print_prometheus(const json_t *health) {
    CLEANUP(buffer_clear) Buffer text = {0};
    prometheus_append_health(health, &text);
    return buffer_write(&text, stdout) < 0 ? exit_out_of_memory() : EXIT_SUCCESS;
}

/* Adds the object `push` if a push follows the store. `path` NULL: the service's state. */
static int add_push(json_t *health, const Reading *reading, const Coverage *coverage,
                    const char *path) {
    PushState state;
    Error error;
    int r =
        push_state_read(path ?: PUSH_STATE_SERVICE_PATH, reading->query.stores[0], &state, &error);
    if (r < 0 && path)
        log_warning("%s", error.message);
    if (r < 0)
        return 0;
    nsec_t lag = MAX(coverage->store.last - MAX(state.sent_until, coverage->store.first), 0);
    return json_object_set_new(health, "push",
                               json_pack("{sf sI sI sI sI}", "lag_seconds",
                                         share_of(lag, NSEC_PER_SEC), "sent", state.sent, "refused",
                                         state.refused, "expired", state.expired, "failures",
                                         state.failures));
}

static int option_format(const Option *option, const char *value, Error *error) {
    static const char *const formats[] = {"text", "json", "prometheus"};
    for (size_t i = 0; i < ELEMENTSOF(formats); i++)
        if (strcasecmp(value, formats[i]) == 0)
            return option_string(option, formats[i], error);
    return error_set(error, -EINVAL, "expected text, json or prometheus");
}

int verb_status(int argc, char **argv) {
    const char *format = "text", *push_state = NULL;
    const Option options[] = {
        {"format", 0, "FORMAT", "text, json or prometheus", option_format, &format},
        {"push-state", 0, "FILE", "Of a push other than the service's", option_string, &push_state},
        {0},
    };
    const Usage usage = {
        .synopsis = "[--format FORMAT] [OPTION]...",
        .description =
            "Shows what a store covers, its size and how many days fit, the share of whole\n"
            "stacks and named frames with the reasons for the rest, and what was lost.\n"
            "It looks for damage for about a second.",
        .examples = "retroprof status\n"
                    "retroprof status --since 1h --unit shop\n"
                    "retroprof status --format prometheus > retroprof.prom",
        .options = options,
    };
    CLEANUP(reading_clear) Reading reading = {0};
    int status = reading_start(&reading, &usage,
                               READING_SELECTION | READING_OWN_EVENTS | READING_TABLE, argc, argv);
    if (status != EXIT_SUCCESS)
        return status;

    CLEANUP(functions_clear) Functions functions = {0};
    Error error;
    Checked checked;
    if (query_functions(&reading.query, BY_FUNCTION, &functions, &error) < 0 ||
        query_count_events(&reading.query, &functions.coverage, &error) < 0 ||
        health_check_stores(&reading.query, CHECK_BUDGET, &functions.coverage, &checked, &error) <
            0)
        return reading_failure(&reading, &error);
    json_auto_t *health = health_json(&functions, checked);
    if (add_push(health, &reading, &functions.coverage, push_state) < 0)
        return exit_out_of_memory();
    if ((status = report_warn(&reading, NULL, health)) != EXIT_SUCCESS)
        return status;
    if (streq(format, "prometheus"))
        return print_prometheus(health);
    if (reading.json || streq(format, "json"))
        return report_print_json(&reading, health);
    if (functions.coverage.samples == 0 && functions.coverage.store.samples > 0)
        status = hint_empty_selection(&reading, &reading.request, "no samples match");
    return status ?: print_text(&reading, &functions.coverage, health);
}
