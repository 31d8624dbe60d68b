#include "report/explain/explain.h"

#include "base/log.h"
#include "cli/common/hints.h"
#include "cli/common/report.h"
#include "cli/verbs.h"
#include "report/checks.h"
#include "report/summary.h"
#include "report/time_format.h"

#define INDENT "   "
#define WIDTH 80

static int option_limit(const Option *option, const char *value, Error *error) {
    return option_up_to(option, value, EXPLAIN_MAX_LIMIT, error);
}

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key)) ?: "";
}

/* Breaks it at spaces. Later lines are indented. */
static void print_wrapped(const Terminal *terminal, const char *style, const char *indent,
                          const char *text) {
    CLEANUP(buffer_clear) Buffer line = {0};
    for (size_t room = (terminal->width ? MIN(terminal->width, 100) : WIDTH) - strlen(INDENT);
         *text; indent = INDENT) {
        size_t length = strcspn(text, " ");
        while (text[length] && length + 1 + strcspn(text + length + 1, " ") <= room)
            length += 1 + strcspn(text + length + 1, " ");
        line.bytes.count = 0;
        buffer_printf(&line, "%s%.*s", indent, (int)length, text);
        terminal_print_line(terminal, style, buffer_text(&line));
        text += length + (text[length] == ' ');
    }
}

static void append_time(Buffer *text, nsec_t time, nsec_t day) {
    buffer_append_text(text,
                       time_format_as(time, time_same_day(time, day) ? "%T" : "%F %T", false).text);
}

static void append_when(Buffer *text, const json_t *row, Span window) {
    nsec_t since = json_time_value(json_object_get(row, "since")),
           until = json_time_value(json_object_get(row, "until"));
    bool is_ongoing = json_is_true(json_object_get(row, "ongoing"));
    buffer_append_text(text, is_ongoing ? "From " : "");
    append_time(text, since, time_same_day(window.since, window.until - 1) ? window.since : 0);
    if (!is_ongoing && until - since >= NSEC_PER_SEC) {
        buffer_append_text(text, " to ");
        append_time(text, until, since);
    }
}

static void print_finding(const Terminal *terminal, size_t number, const json_t *row, Span window) {
    CLEANUP(buffer_clear) Buffer text = {0};
    buffer_printf(&text, "%zu. ", number);
    append_when(&text, row, window);
    buffer_printf(&text, "  %s%s", json_is_true(json_object_get(row, "routine")) ? "Routine: " : "",
                  text_of(row, "summary"));
    print_wrapped(terminal, STYLE_BOLD, "", buffer_text(&text) ?: "");
    const json_t *details = json_object_get(row, "details");
    for (size_t i = 0; i < json_array_size(details); i++)
        print_wrapped(terminal, NULL, INDENT, json_string_value(json_array_get(details, i)));
    terminal_print_command(terminal, STYLE_DIM, text_of(row, "command"));
    printf("\n");
}

static void append_searched(Buffer *text, const json_t *searched) {
    const json_t *events = json_object_get(searched, "events");
    buffer_printf(text, "Looked at %s series of ",
                  format_count(json_integer_value(json_object_get(searched, "series"))).text);
    const char *last = "";
    for (size_t i = 0; i < json_array_size(events); i++) {
        const char *name = json_string_value(json_array_get(events, i));
        size_t family = strcspn(name, ".");
        if (!name[family] || strncmp(name, last, family + 1) != 0)
            buffer_printf(text, "%.*s%s, ", (int)family, name, name[family] ? ".*" : "");
        last = name;
    }
    buffer_printf(
        text, "%sin steps of %s from %s.",
        json_is_true(json_object_get(searched, "functions")) ? "and of functions, " : "",
        format_span(json_integer_value(json_object_get(searched, "step"))).text,
        time_format_range(
            json_time_value(json_object_get(searched, "since")) / NSEC_PER_SEC * NSEC_PER_SEC,
            json_time_value(json_object_get(searched, "until")) / NSEC_PER_SEC * NSEC_PER_SEC)
            .text);
}

static void print_answer(Reading *reading, const json_t *answer, const Coverage *coverage,
                         bool with_routine) {
    const Terminal *terminal = &reading->terminal;
    terminal_start_pager(&reading->terminal);
    CLEANUP(buffer_clear) Buffer text = {0}, routine = {0};
    summary_append_window(coverage, &text);
    terminal_print_line(terminal, NULL, buffer_text(&text));
    text.bytes.count = 0;
    summary_append_gaps(coverage, &text);
    print_wrapped(terminal, NULL, "", buffer_text(&text) ?: "");
    printf("\n");

    const json_t *rows = json_object_get(answer, "rows"),
                 *searched = json_object_get(answer, "searched");
    size_t shown = 0;
    CLEANUP(table_clear) Table named = STRING_TABLE();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *who = *text_of(row, "pod")    ? text_of(row, "pod")
                          : *text_of(row, "unit") ? text_of(row, "unit")
                          : *text_of(row, "app")  ? text_of(row, "app")
                                                  : "the host";
        if (with_routine || !json_is_true(json_object_get(row, "routine")))
            print_finding(terminal, ++shown, row, coverage_window(coverage));
        else if (table_find(&named, who) < 0 && table_intern(&named, who) >= 0)
            buffer_printf(&routine, "%s%s",
                          routine.bytes.count ? ", " : "Routine, and shown with --all: ", who);
    }
    if (shown == 0)
        puts(json_is_true(json_object_get(searched, "baseline"))
                 ? "Nothing stands out."
                 : "Too little was recorded to tell what is usual.");
    buffer_append_text(&routine, routine.bytes.count ? "." : "");
    print_wrapped(terminal, NULL, "", buffer_text(&routine) ?: "");
    json_int_t omitted = json_integer_value(json_object_get(answer, "omitted"));
    if (omitted > 0)
        printf("%s lesser finding%s left out; --limit shows more.\n", format_count(omitted).text,
               omitted == 1 ? " is" : "s are");
    text.bytes.count = 0;
    append_searched(&text, searched);
    print_wrapped(terminal, STYLE_DIM, "", buffer_text(&text) ?: "");
}

int verb_explain(int argc, char **argv) {
    uint32_t limit = EXPLAIN_DEFAULT_LIMIT;
    bool all = false;
    const Option options[] = {
        {"limit", 'n', "N", "Show so many findings (10)", option_limit, &limit},
        {"all", 0, NULL, "Show routine ones too, such as cron jobs", option_flag, &all},
        {0},
    };
    const Usage usage = {
        .synopsis = "[--limit N] [--all] [OPTION]...",
        .description =
            "Says what changed, when, and which unit, app and function account for it. It\n"
            "searches every event and counter, for the last 24 hours of the store unless\n"
            "you give a window. A short one is widened by five minutes either side.\n"
            "Selectors keep the findings that someone has a part in, also as a victim.",
        .examples = "retroprof explain --around 03:12\n"
                    "retroprof explain --since yesterday --unit shop",
        .options = options,
    };
    CLEANUP(reading_clear) Reading reading = {0};
    int status = reading_start(&reading, &usage,
                               READING_SELECTION | READING_OWN_EVENTS | READING_TABLE, argc, argv);
    if (status != EXIT_SUCCESS)
        return status;
    bool is_default =
        reading.query.store_count == 1 && streq(reading.query.stores[0], STORE_DEFAULT_PATH);
    json_auto_t *answer = NULL;
    CLEANUP(coverage_clear) Coverage coverage = {0};
    Error error;
    int r = check_event_names(&reading.query, &error)
                ?: explain_query(&reading.query, &(ExplainOptions){limit, all, !is_default},
                                 &answer, &coverage, &error);
    if ((status = reading_exit_status(&reading, r, &error)
                      ?: report_warn(&reading, NULL, answer)) != EXIT_SUCCESS)
        return status;
    if (coverage.recorded == 0)
        status = hint_empty_selection(&reading, &reading.request, "there is nothing to explain");
    if (reading.json)
        return status ?: report_print_json(&reading, answer);
    if (coverage.recorded > 0)
        print_answer(&reading, answer, &coverage, all);
    return status;
}
