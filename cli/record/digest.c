#include "cli/record/digest.h"

#include "base/log.h"
#include "cli/common/caveats.h"
#include "cli/common/grid.h"
#include "report/command.h"
#include "report/summary.h"

#define ROWS 10
#define TIME_LIMIT (2 * NSEC_PER_SEC)

typedef struct Hottest {
    Request request;
    Grouping grouping;
    Ranking ranking;
} Hottest;

static void hottest_clear(Hottest *hottest) {
    ranking_clear(&hottest->ranking);
    request_clear(&hottest->request);
}

/* Frames are not named late, as that may ask servers. */
static int rank(Hottest *hottest) {
    Error error;
    int r = request_resolve(&hottest->request, 0, &error);
    Query query = request_query(&hottest->request);
    query.time_limit = TIME_LIMIT;
    ranking_clear(&hottest->ranking);
    hottest->ranking = (Ranking){0};
    return r ?: ranking_query(&query, &hottest->grouping, &hottest->ranking, &error);
}

/* The wanted event if it has samples, else one with stacks that has, else NULL. */
static const EventCoverage *choose_event(const Coverage *coverage, const char *wanted) {
    const EventCoverage *chosen = coverage_find_event(coverage, wanted);
    ARRAY_FOREACH(event, &coverage->events)
        if (!chosen && event->has_stacks)
            chosen = event;
    return chosen;
}

static int find_hottest(Hottest *hottest, const char *store, const EventCoverage *event,
                        bool by_app) {
    const char *name = event->type.name;
    const char *keys = !event->has_stacks ? "app,thread" : by_app ? "app,function" : "function";
    Request *request = &hottest->request;
    Error error;
    int r = grouping_add(&hottest->grouping, keys, &error)
                ?: request_set(request, "store", store, &error);
    if (r == 0 && !streq(name, EVENT_DEFAULT))
        r = request_set(request, "event", name, &error);
    /* As `top` does unasked. */
    if (r == 0 && (streq(name, "off-cpu") || streq(name, EVENT_WALL) || streq(name, "wakeup")))
        r = request_set(request, "idle", "hide", &error);
    if (r == 0 && event->has_stacks)
        r = request_set(request, "frames", "app", &error);
    if (r < 0 || (r = rank(hottest)) < 0 || hottest->ranking.rows.count > 0 || !event->has_stacks)
        return r;

    /* No stack has a frame of the program's own, so all frames will have to do. */
    RequestSetting frames = request->settings.items[--request->settings.count];
    free(frames.name);
    free(frames.value);
    return rank(hottest);
}

static json_t *row_json(const void *context, size_t index) {
    const Hottest *hottest = context;
    const RankingRow *ranked = &hottest->ranking.rows.items[index];
    uint64_t whole = hottest->ranking.profile.coverage.value;
    json_t *row = grouping_row(&hottest->grouping, ranked->values, &ranked->code);
    json_object_update_new(row, json_pack("{sf so sf}", "self_share",
                                          share_of(ranked->self.value, whole), "self",
                                          json_amount(ranked->self.value), "total_share",
                                          share_of(ranked->total, whole)));
    return row;
}

static void print_hottest(Terminal *terminal, const Hottest *hottest) {
    static const Column columns[] = {{"self_share", "SELF%", COLUMN_SHARE},
                                     {"self", NULL, COLUMN_AMOUNT},
                                     {"total_share", "TOTAL%", COLUMN_SHARE},
                                     {0}};
    const Ranking *ranking = &hottest->ranking;
    const Coverage *coverage = &ranking->profile.coverage;
    CLEANUP(buffer_clear) Buffer heading = {0}, idle = {0};
    summary_append_totals(coverage, &heading);
    if (request_get(&hottest->request, "frames"))
        buffer_append_text(&heading, ", by the program's own functions");
    terminal_print_line(terminal, NULL, "");
    terminal_print_line(terminal, STYLE_BOLD, buffer_text(&heading));
    summary_append_idle(coverage, &idle);
    if (idle.bytes.count > 0)
        terminal_print_line(terminal, NULL, buffer_text(&idle));

    size_t count = 0;
    while (count < MIN(ranking->rows.count, ROWS) && ranking->rows.items[count].self.value > 0)
        count++;
    Grid grid = {.unit = coverage->event.unit};
    grid_add(&grid, columns);
    grid_add_grouping(&grid, &hottest->grouping);
    (void)grid_print(&grid, (GridRows){count, row_json, hottest}, terminal);
    terminal_print_line(terminal, NULL, "");
    caveats_log_ranking(terminal, ranking, &hottest->request.selection);
}

static void print_next(const Terminal *terminal, const char *path, const EventCoverage *event) {
    CLEANUP(buffer_clear) Buffer command = {0};
    /* As it was started, for it may not be installed. */
    command_append_word(&command, program_invocation_name);
    buffer_append_text(&command, event->has_stacks ? " flame" : " top");
    command_append_option(&command, "store", path);
    if (!streq(event->type.name, EVENT_DEFAULT))
        command_append_option(&command, "event", event->type.name);
    if (event->has_stacks)
        buffer_append_text(&command, " -o flame.html");
    terminal_print_line(terminal, NULL,
                        event->has_stacks ? "Next, draw a flame graph, or try top, tree and source:"
                                          : "Next, list all of it:");
    terminal_print_command(terminal, NULL, buffer_text(&command) ?: "");
}

void digest_print(const Digest *digest) {
    /* By its descriptor, as the invoking user may put another file at its path. */
    char store[32];
    (void)snprintf(store, sizeof(store), "/proc/self/fd/%d", digest->fd);
    CLEANUP(coverage_clear) Coverage coverage = {0};
    Error error;
    if (query_coverage(&(Query){&(const char *){store}, 1, &SELECTION_ALL}, &coverage, &error) < 0)
        return;
    const EventCoverage *event = choose_event(&coverage, digest->event);
    const EventCoverage wall = {.type.name = EVENT_WALL, .has_stacks = true};
    if (streq(digest->event, EVENT_WALL) && coverage_find_event(&coverage, "off-cpu"))
        event = &wall;
    if (!event) {
        log_info("there are no '%s' samples: %s", digest->event,
                 streq(digest->event, EVENT_DEFAULT)
                     ? "it hardly ran on a CPU; '--events wall' records its waits too"
                     : "nothing that was recorded caused that event");
        return;
    }
    Terminal terminal = {.is_stderr = true};
    terminal_detect(&terminal);
    CLEANUP(hottest_clear) Hottest hottest = {0};
    if (find_hottest(&hottest, store, event, digest->by_app) >= 0)
        print_hottest(&terminal, &hottest);
    if (digest->path)
        print_next(&terminal, digest->path, event);
}
