#include "report/explain/explain.h"

#include <fnmatch.h>
#include <math.h>

#include "query/profile.h"
#include "report/explain/causes.h"
#include "report/explain/culprit.h"
#include "report/explain/deploy.h"
#include "report/explain/earlier.h"
#include "report/explain/episodes.h"
#include "report/explain/gauges.h"
#include "report/explain/hosts.h"
#include "report/explain/lives.h"
#include "report/explain/rates.h"
#include "report/explain/timing.h"
#include "report/explain/wording.h"
#include "report/summary.h"

#define DEFAULT_WINDOW NSEC_PER_DAY
/* Nobody knows the time better than this, so a short window is widened by it. */
#define VAGUENESS (5 * NSEC_PER_MINUTE)
#define MIN_CONTEXT (20 * NSEC_PER_MINUTE)
#define MAX_CONTEXT (2 * NSEC_PER_HOUR)
#define MAX_STEPS 2000
/* Up to so many, samples are read one by one; and up to the second, with their stacks. */
#define MAX_SAMPLES_BY_TIME 6000000
#define MAX_SAMPLES_BY_FUNCTION 1000000
#define MAX_HOSTS 256

typedef struct Explanation {
    const Query *query;
    Span window, context;
    Coverage coverage;        /* of the context */
    ARRAY(Inquiry) inquiries; /* which never move */
    Findings findings;
} Explanation;

static void explanation_clear(Explanation *explanation) {
    findings_clear(&explanation->findings);
    ARRAY_FOREACH(inquiry, &explanation->inquiries) {
        selection_clear(&inquiry->selection);
        history_clear(&inquiry->history);
        history_clear(&inquiry->functions);
        array_clear(&inquiry->changes);
        table_clear(&inquiry->texts);
    }
    array_clear(&explanation->inquiries);
    coverage_clear(&explanation->coverage);
}

/* Of all that the selected hosts have in a span. */
static int read_coverage(const Query *query, Span span, Coverage *ret, Error *error) {
    Selection selection = {span.since, span.until};
    selection.keys[KEY_HOST] = query->selection->keys[KEY_HOST];
    selection.keys[KEY_EVENT] = (Patterns){(char *[]){"*"}, 1};
    Query own = *query;
    own.selection = &selection;
    return query_coverage(&own, ret, error);
}

static int choose_spans(Explanation *explanation, Error *error) {
    const Selection *asked = explanation->query->selection;
    /* An empty span reads no index. */
    CLEANUP(coverage_clear) Coverage whole = {0};
    int r = read_coverage(explanation->query, (Span){-2, -1}, &whole, error);
    if (r < 0)
        return r;
    Span store = {whole.store.first, whole.store.last},
         window = {asked->since,
                   asked->until == TIME_MAX ? MAX(store.until, asked->since) : asked->until};
    if (window.since == TIME_MIN)
        window.since = MIN(MAX(window.until - DEFAULT_WINDOW, store.since), window.until);
    if (span_length(window) < 2 * VAGUENESS)
        window = span_widened(window, VAGUENESS);
    if (span_length(span_shared(window, store)) > 0)
        window = span_shared(window, store);
    Span context =
        span_widened(window, MIN(MAX(span_length(window) / 8, MIN_CONTEXT), MAX_CONTEXT));
    explanation->window = window;
    explanation->context =
        span_length(span_shared(window, store)) > 0 ? span_shared(context, store) : window;
    return read_coverage(explanation->query, explanation->context, &explanation->coverage, error);
}

/* About how many samples with stacks a host has in a span of the context. */
static double samples_in(const Explanation *explanation, Span span) {
    double samples = 0;
    ARRAY_FOREACH(event, &explanation->coverage.events)
        if (event->has_stacks && event->last > event->first)
            samples += (double)event->samples *
                       fmin(share_of(span_length(span), event->last - event->first), 1);
    return samples;
}

static nsec_t choose_step(const Explanation *explanation) {
    static const nsec_t fine_steps[] = {5 * NSEC_PER_SEC, 15 * NSEC_PER_SEC};
    Span context = explanation->context;
    bool has_times = context.since >= explanation->coverage.store.only_totals_until &&
                     (samples_in(explanation, context) <= MAX_SAMPLES_BY_TIME ||
                      span_length(context) <= 3 * MIN_CONTEXT);
    for (size_t i = 0; has_times && i < ELEMENTSOF(fine_steps); i++)
        if (span_length(context) <= MAX_STEPS * fine_steps[i])
            return fine_steps[i];
    return (span_length(context) / (MAX_STEPS * NSEC_PER_MINUTE) + 1) * NSEC_PER_MINUTE;
}

static int read_functions(const Explanation *explanation, Inquiry *inquiry, Error *error) {
    nsec_t step = inquiry->history.step;
    Span span = span_in_steps(
        span_shared(span_widened(inquiry->window, VAGUENESS), explanation->context), step);
    if (step >= NSEC_PER_MINUTE || samples_in(explanation, span) > MAX_SAMPLES_BY_FUNCTION)
        return 0;
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    Query query;
    return inquiry_select(inquiry, EVENT_WALL, NULL, &selection, &query, error)
               ?: query_history(&query,
                                &(HistoryOptions){&(Spans){&span, 1}, step, .by_function = true},
                                &inquiry->functions, error);
}

static int inquire(Explanation *explanation, Inquiry *inquiry, Error *error) {
    nsec_t step = choose_step(explanation);
    Span context = span_in_steps(explanation->context, step);
    int r = selection_add(&inquiry->selection, "event", "*", error)
                ?: selection_add_name(&inquiry->selection, "host", inquiry->host, error);
    Query query = inquiry->query;
    query.files = explanation->coverage.files;
    r = r ?: query_history(&query, &(HistoryOptions){&(Spans){&context, 1}, step, .with_lives = true}, &inquiry->history, error) ?: read_functions(explanation, inquiry, error);
    if (r < 0)
        return r;
    inquiry->history.coverage.store = explanation->coverage.store;
    if (rates_find_changes(inquiry) < 0 || lives_find_changes(inquiry) < 0)
        return error_out_of_memory(error);
    r = gauges_find_growth(inquiry, error) ?: earlier_compare(inquiry, error);
    return r ?: causes_group(inquiry, &explanation->findings) < 0 ? error_out_of_memory(error) : 0;
}

static bool is_named(const Patterns *patterns, const char *name, int flags) {
    ARRAY_FOREACH(pattern, patterns)
        if (streq(*pattern, name) || fnmatch(*pattern, name, flags) == 0)
            return true;
    return patterns->count == 0;
}

static int inquire_of_hosts(Explanation *explanation, Error *error) {
    const Coverage *coverage = &explanation->coverage;
    if (ARRAY_RESERVE(&explanation->inquiries, coverage->hosts.count) < 0)
        return error_out_of_memory(error);
    int r = 0;
    ARRAY_FOREACH(host, &coverage->hosts) {
        if (r < 0 || !is_named(&explanation->query->selection->keys[KEY_HOST], *host, 0))
            continue;
        if (explanation->inquiries.count == MAX_HOSTS)
            return error_set(error, -EDOM,
                             "explain takes at most %d hosts; choose some with --host", MAX_HOSTS);
        Inquiry *inquiry = &explanation->inquiries.items[explanation->inquiries.count++];
        *inquiry = (Inquiry){*explanation->query, SELECTION_ALL, *host, explanation->window,
                             .texts = STRING_TABLE()};
        inquiry->query.selection = &inquiry->selection;
        r = inquire(explanation, inquiry, error);
    }
    return r;
}

/* `selected` is grouped by host, unit, app and pod, and is NULL if all are. */
static bool is_selected(const Selection *selection, const Profile *selected, const char *host,
                        const Change *change) {
    const Patterns *events = &selection->keys[KEY_EVENT];
    const Who *who = &change->key.who;
    if (!is_named(events, change->key.event, FNM_CASEFOLD) &&
        !(is_named(events, EVENT_WALL, FNM_CASEFOLD) &&
          (streq(change->key.event, "cpu") || streq(change->key.event, "off-cpu"))))
        return false;
    for (size_t i = 0; selected && i < selected->groups.count; i++) {
        const char *const *values = selected->groups.items[i].values;
        if (streq(values[0], host) &&
            (who_is_host(who)
                 ? change->measure.role == ROLE_CAUSE
                 : (*who->pod ? streq(values[3], who->pod) : streq(values[1], who->unit)) &&
                       (!*who->app || streq(values[2], who->app))))
            return true;
    }
    return !selected;
}

static int keep_selected(Explanation *explanation, Error *error) {
    static const Key keys[] = {{KEY_HOST}, {KEY_UNIT}, {KEY_APP}, {KEY_POD}};
    const Selection *asked = explanation->query->selection;
    Selection selection = *asked;
    selection.since = explanation->context.since;
    selection.until = explanation->context.until;
    selection.keys[KEY_EVENT] = (Patterns){(char *[]){"cpu", "off-cpu"}, 2};
    Query query = *explanation->query;
    query.selection = &selection;
    bool is_narrow = selection_narrows_cgroups(asked) || selection_narrows_processes(asked);
    CLEANUP(profile_clear) Profile selected = {0};
    int r = is_narrow
                ? query_profile(&query,
                                &(ProfileOptions){keys, ELEMENTSOF(keys), .without_stacks = true},
                                &selected, error)
                : 0;
    if (r == 0 && is_narrow && selected.groups.count == 0 && explanation->inquiries.count > 0)
        return error_set(error, -EDOM,
                         "nothing that the selectors name ran in or near the window; 'retroprof "
                         "top --by unit,app' lists what did");
    size_t kept = 0;
    ARRAY_FOREACH(finding, &explanation->findings) {
        const Profile *who = is_narrow ? &selected : NULL;
        bool has_part = is_selected(asked, who, finding->inquiry->host, &finding->cause);
        ARRAY_FOREACH(effect, &finding->effects)
            has_part |= is_selected(asked, who, finding->inquiry->host, effect->change);
        if (has_part)
            explanation->findings.items[kept++] = *finding;
        else
            array_clear(&finding->effects);
    }
    explanation->findings.count = kept;
    return r;
}

static int compare_findings(const void *left, const void *right) {
    const Finding *a = left, *b = right;
    return COMPARE(a->cause.is_routine, b->cause.is_routine) ?: COMPARE(b->impact, a->impact) ?: COMPARE(a->cause.span.since, b->cause.span.since) ?: strcmp(a->inquiry->host, b->inquiry->host) ?: strcmp(a->cause.key.who.unit, b->cause.key.who.unit);
}

static int compare_latest_first(const void *left, const void *right) {
    const Finding *a = left, *b = right;
    return COMPARE(a->cause.is_routine, b->cause.is_routine) ?: COMPARE(b->cause.span.since, a->cause.span.since) ?: compare_findings(a, b);
}

/* What a restart made slower decides its rank, so this comes before the order is final. */
static int compare_deploys(Findings *findings, size_t limit, json_t *warnings, Error *error) {
    ARRAY_SORT(findings, compare_latest_first);
    size_t restarts = 0;
    int r = 0;
    ARRAY_FOREACH(finding, findings)
        if (r == 0 && finding->cause.kind == CHANGE_RESTART && restarts++ < limit)
            r = deploy_compare(finding, error);
    if (restarts > limit)
        warnings_add(warnings,
                     "only %zu of %zu restarts were checked for a new build or slower code; raise "
                     "--limit or take a shorter window",
                     limit, restarts);
    ARRAY_SORT(findings, compare_findings);
    return r;
}

static bool is_explainable(const Selection *selection) {
    return !selection_narrows_samples(selection) && selection->frame_kinds == 0;
}

static int add_rows(Explanation *explanation, const ExplainOptions *options, json_t *rows,
                    Error *error) {
    size_t shown[2] = {0};
    ARRAY_FOREACH(finding, &explanation->findings) {
        bool is_routine = finding->cause.is_routine;
        if (shown[is_routine]++ >= options->limit)
            continue;
        int r = (is_routine && !options->traces_routine) || finding->culprit.slowdown > 0 ? 0 : timing_sharpen(finding, error) ?: culprit_trace(finding, error);
        if (r < 0)
            return r;
        if (json_array_append_new(
                rows, finding_json(finding, explanation->inquiries.count > 1,
                                   options->names_stores ? explanation->query : NULL)) < 0)
            return error_out_of_memory(error);
    }
    return 0;
}

static json_t *searched_json(const Explanation *explanation, json_t *warnings) {
    json_t *events = json_array();
    ARRAY_FOREACH(event, &explanation->coverage.events)
        json_array_append_new(events, json_text(event->type.name));
    nsec_t step = choose_step(explanation), needed = step * 2 * MIN_BASELINE_STEPS;
    size_t series = 0;
    bool has_functions = false, has_baseline = false;
    ARRAY_FOREACH(inquiry, &explanation->inquiries) {
        series += inquiry->curves_compared;
        has_baseline |= inquiry->baseline_time >= needed;
        has_functions |= inquiry->functions.step_count > 0;
        if (inquiry->history.lacks_lives)
            warnings_add(warnings,
                         "too many processes lasted or failed on %s to look for restarts; take a "
                         "shorter window",
                         inquiry->host);
        if (inquiry->baseline_time < needed)
            warnings_add(warnings,
                         "too little was recorded%s%s to find rises and falls: a baseline takes "
                         "%s without a gap, in or near the window",
                         isempty(inquiry->host) ? "" : " on the host ", inquiry->host ?: "",
                         format_span(needed).text);
    }
    return json_pack("{so so so so so so sb sb}", "since", json_time(explanation->context.since),
                     "until", json_time(explanation->context.until), "step", json_amount(step),
                     "hosts", json_amount(explanation->inquiries.count), "series",
                     json_amount(series), "events", events, "functions", has_functions, "baseline",
                     has_baseline);
}

int explain_query(const Query *query, const ExplainOptions *options, json_t **ret,
                  Coverage *ret_coverage, Error *error) {
    if (!is_explainable(query->selection))
        return error_set(error, -EDOM,
                         "explain compares whole programs, so it takes no selector of threads, "
                         "CPUs, labels or frames");
    CLEANUP(explanation_clear) Explanation explanation = {query};
    json_auto_t *rows = json_array(), *warnings = json_array();
    int r = choose_spans(&explanation, error) ?: inquire_of_hosts(&explanation, error) ?: keep_selected(&explanation, error);
    if (r < 0)
        return r;
    ARRAY_SORT(&explanation.findings, compare_findings);
    hosts_merge_findings(&explanation.findings, explanation.inquiries.items,
                         explanation.inquiries.count);
    r = compare_deploys(&explanation.findings, MAX(options->limit, EXPLAIN_DEFAULT_LIMIT), warnings, error) ?: add_rows(&explanation, options, rows, error) ?: read_coverage(query, explanation.window, ret_coverage, error);
    if (r < 0)
        return r;
    json_auto_t *answer = summary_json(ret_coverage);
    json_t *searched = searched_json(&explanation, warnings);
    json_array_extend(json_object_get(answer, "warnings"), warnings);
    if (json_object_update_new(
            answer, json_pack("{sn sn so sO so}", "event", "unit", "searched", searched, "rows",
                              rows, "omitted",
                              json_amount(explanation.findings.count - json_array_size(rows)))) < 0)
        return error_out_of_memory(error);
    *ret = TAKE_PTR(answer);
    return 0;
}
