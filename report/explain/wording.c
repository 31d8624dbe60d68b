#include "report/explain/wording.h"

#include <signal.h>

#include "report/explain/evidence.h"
#include "report/numbers.h"

#define MAX_EFFECTS_TOLD 4

static const char *const kind_names[] = {"rise",   "new",   "fall",       "growth",   "restart",
                                         "deploy", "crash", "crash-loop", "oom-kill", "boot"};

static const char *kind_name(const Change *change) {
    return change_is(change, "cgroup.cpu.throttled") ? "throttled" : kind_names[change->kind];
}

/* "api.service", "cron.service (backup.sh)", "the pod shop-7f9c (orders.jar)". */
static void append_who(Buffer *text, const Who *who) {
    const char *place = *who->pod                               ? who->pod
                        : *who->container                       ? who->container
                        : *who->unit                            ? who->unit
                        : strlen(who->cgroup) > 1 && !*who->app ? who->cgroup
                                                                : NULL;
    if (place)
        buffer_printf(text, "%s%s",
                      *who->pod         ? "the pod "
                      : *who->container ? "the container "
                                        : "",
                      place);
    if (place && *who->app && !startswith(place, who->app))
        buffer_printf(text, " (%s)", who->app);
    if (!place)
        buffer_append_text(text, *who->app ? who->app : "the host");
}

static void append_rates(Buffer *text, const Change *change) {
    const Measure *measure = &change->measure;
    UnitText value = measure_format(measure, change->unit, change->value);
    if (measure->verb)
        buffer_printf(text, "%s %s%s", measure->verb, value.text, measure->noun);
    else
        buffer_printf(text, "had %s of %s a second", value.text, change->key.event);
    if (*change->key.function)
        buffer_printf(text, " in %s", change->key.function);
    if (change->kind != CHANGE_NEW)
        buffer_printf(text, "; %s %s",
                      change->began_earlier ? "on earlier days at most" : "usually",
                      measure_format(measure, change->unit, change->base).text);
}

static void append_ending(Buffer *text, const HistoryLife *life) {
    const char *signal = life->ending == ENDING_KILLED ? sigabbrev_np((int)life->status) : NULL;
    if (signal)
        buffer_printf(text, "by SIG%s", signal);
    else
        buffer_printf(text, "%s %u", life->ending == ENDING_KILLED ? "by signal" : "with status",
                      life->status);
}

static const char *gauge_noun(const char *event) {
    return streq(event, "jvm.heap.used") ? "heap" : strstr(event, "memory") ? "memory" : event;
}

/* What follows who. */
static void append_deed(Buffer *text, const Change *change) {
    switch (change->kind) {
    case CHANGE_NEW:
        buffer_append_text(text, "began to run, and ");
        /* fall through */
    case CHANGE_RISE:
    case CHANGE_FALL:
        append_rates(text, change);
        break;
    case CHANGE_GROWTH:
        buffer_printf(text, "grew from %s to %s of %s", format_size(scale_by(1, change->base)).text,
                      format_size(scale_by(1, change->value)).text, gauge_noun(change->key.event));
        break;
    case CHANGE_RESTART:
    case CHANGE_DEPLOY:
        buffer_append_text(text, change->kind == CHANGE_DEPLOY ? "was restarted with a new build"
                                                               : "was restarted");
        break;
    case CHANGE_CRASH:
        buffer_append_text(text, "ended ");
        append_ending(text, &change->life);
        buffer_append_text(text, change->lasts ? "" : ", and was started again");
        break;
    case CHANGE_CRASH_LOOP:
        buffer_printf(text, "failed %zu times in a row, last ", change->occurrences);
        append_ending(text, &change->life);
        break;
    case CHANGE_OOM_KILL:
        buffer_append_text(text, "was killed by the OOM killer");
        if (change->occurrences > 1)
            buffer_printf(text, " %zu times", change->occurrences);
        break;
    case CHANGE_BOOT:
        buffer_append_text(text, "was booted");
        break;
    }
}

/* Makes a sentence of the text, and empties that. A name keeps its small first letter. */
static json_t *take_sentence(Buffer *text) {
    buffer_u8(text, '.');
    char *sentence = buffer_text(text);
    if (sentence && startswith(sentence, "the "))
        sentence[0] = 'T';
    text->bytes.count = 0;
    return sentence ? json_text(sentence) : NULL;
}

/* "validate_email (shop.py:6)". An interpreter's function has its file in its name already. */
static void append_function(Buffer *text, const Culprit *culprit) {
    const char *name = culprit->function;
    bool has_file = culprit->file && endswith(name, ")") && strstr(name, " (");
    if (culprit->line && has_file)
        buffer_printf(text, "%.*s:%u)", (int)strlen(name) - 1, name, culprit->line);
    else if (culprit->line && culprit->file)
        buffer_printf(text, "%s (%s:%u)", name, basename(culprit->file), culprit->line);
    else
        buffer_append_text(text, name);
}

static void append_culprit(Buffer *text, const Finding *finding) {
    const Culprit *culprit = &finding->culprit;
    const Change *cause = &finding->cause;
    if (culprit->slowdown > 0) {
        buffer_printf(
            text, "Since then %s takes %.0f%% longer beside its other code: %.2f CPUs, from %.2f",
            culprit->function, 100 * (culprit->slowdown - 1), cause->value / NSEC_PER_SEC,
            cause->base / NSEC_PER_SEC);
        return;
    }
    if (!culprit->function && streq(cause->key.event, "jvm.heap.used")) {
        buffer_printf(
            text,
            "While that JVM runs, 'retroprof heap %u --paths -o heap.rprof' shows what holds it",
            cause->life.pid);
        return;
    }
    if (!culprit->function) {
        if (culprit->event)
            buffer_append_text(text, culprit->is_everywhere
                                         ? "No one function accounts for it: it is spread over the "
                                           "code that usually runs"
                                         : "No one function accounts for it");
        return;
    }
    if (*cause->key.function)
        buffer_append_text(text, "That is in ");
    else if (streq(culprit->event, "growth"))
        buffer_printf(text, "%.0f%% of its new memory was first touched in ", 100 * culprit->share);
    else if (streq(culprit->event, "alloc") && !change_is(cause, "alloc"))
        buffer_printf(text, "%.0f%% of its added allocation is in ", 100 * culprit->share);
    else
        buffer_printf(text, "%.0f%% of the %s is in ", 100 * culprit->share,
                      cause->kind == CHANGE_FALL  ? "fall"
                      : cause->kind == CHANGE_NEW ? "time"
                                                  : "rise");
    append_function(text, culprit);
    if (culprit->caller)
        buffer_printf(text, ", called from %s", culprit->caller);
}

static bool says_the_same(const Change *a, const Change *b) {
    bool is_same_event = streq(a->key.event, b->key.event) && streq(a->key.facet, b->key.facet) &&
                         (a->kind == CHANGE_FALL) == (b->kind == CHANGE_FALL);
    bool is_part =
        (change_is(a, "lock") && change_is(b, "off-cpu") && streq(b->key.facet, "sleeping")) ||
        (change_is(a, "jvm.gc.pause") && change_is(b, "jvm.safepoint.time")) ||
        (change_is(a, "cpu") && change_is(b, "run")) ||
        (a->kind == CHANGE_OOM_KILL && b->kind >= CHANGE_RESTART && b->lasts);
    return (is_same_event || is_part) && who_is_together(&a->key.who, &b->key.who);
}

static bool is_worth_telling(const Finding *finding, const Effect *effect) {
    const Change *change = effect->change;
    bool is_repeated = says_the_same(&finding->cause, change);
    for (const Effect *other = finding->effects.items; other < effect; other++)
        is_repeated |= says_the_same(other->change, change);
    /* That the host was busier says nothing once it is known who was. */
    return !is_repeated && change->measure.role != ROLE_ECHO && !*change->key.function &&
           !(who_is_host(&change->key.who) && (!startswith(change->key.event, "host.pressure.") &&
                                               change->measure.role != ROLE_CAUSE));
}

static void append_effect(Buffer *text, const Finding *finding, const Effect *effect) {
    const Change *change = effect->change, *cause = &finding->cause;
    const Who *who = &change->key.who;
    bool is_same = effect->relation == RELATION_OWN && cause->kind != CHANGE_BOOT &&
                   (!*who->app || streq(who->app, cause->key.who.app));
    bool came_first = cause->kind >= CHANGE_RESTART &&
                      change->span.until <= cause->span.until + finding->inquiry->history.step &&
                      change->span.since < cause->span.since - finding->inquiry->history.step;
    if (effect->relation == RELATION_VICTIM)
        buffer_append_text(text, "That held up a neighbour: ");
    else if (came_first)
        buffer_printf(text, "In the %s before, ",
                      format_span(MAX((cause->span.since - change->span.since) / NSEC_PER_SEC, 1) *
                                  NSEC_PER_SEC)
                          .text);
    else if (cause->kind >= CHANGE_RESTART)
        buffer_append_text(text, change->lasts ? "From then on " : "Just then ");
    else
        buffer_append_text(text, change->kind == CHANGE_CRASH ||
                                         change->span.since + finding->inquiry->history.step >=
                                             cause->span.until
                                     ? "Then "
                                     : "Meanwhile ");
    if (is_same)
        buffer_append_text(text, "it");
    else
        append_who(text, who);
    buffer_u8(text, ' ');
    append_deed(text, change);
}

static void append_recurrence(Buffer *text, const Change *change) {
    if (change->occurrences < 2 || change->kind > CHANGE_DEPLOY)
        return;
    if (change->is_routine && change->interval == NSEC_PER_DAY)
        buffer_append_text(text, "It did the like at this time on earlier days");
    else if (change->interval)
        buffer_printf(
            text, "It did the like %zu times, about every %s", change->occurrences,
            format_span((change->interval + NSEC_PER_SEC / 2) / NSEC_PER_SEC * NSEC_PER_SEC).text);
    else
        buffer_printf(text,
                      change_is_of_rate(change) ? "It did the like %zu times"
                                                : "It was restarted %zu times",
                      change->occurrences);
}

static void append_hosts(Buffer *text, const Finding *finding) {
    if (finding->hosts > 1 && finding->hosts >= finding->hosts_running)
        buffer_printf(text, "This happened on all %zu hosts that run it; the figures are of %s",
                      finding->hosts, finding->inquiry->host);
    else if (finding->hosts > 1)
        buffer_printf(text,
                      "This happened on %zu of the %zu hosts that run it; the figures are of %s",
                      finding->hosts, finding->hosts_running, finding->inquiry->host);
    else if (finding->hosts_running > 1)
        buffer_printf(text, "Of the %zu hosts that run it, this happened only on %s",
                      finding->hosts_running, finding->inquiry->host);
    else
        buffer_printf(text, "This was on %s", finding->inquiry->host);
}

static void add_detail(json_t *details, Buffer *text) {
    if (text->bytes.count > 0)
        json_array_append_new(details, take_sentence(text));
}

static json_t *details_json(const Finding *finding, bool of_several_hosts) {
    json_t *details = json_array();
    CLEANUP(buffer_clear) Buffer text = {0};
    append_culprit(&text, finding);
    add_detail(details, &text);
    size_t told = 0;
    ARRAY_FOREACH(effect, &finding->effects)
        if (is_worth_telling(finding, effect) && told++ < MAX_EFFECTS_TOLD) {
            append_effect(&text, finding, effect);
            add_detail(details, &text);
        }
    if (told > MAX_EFFECTS_TOLD)
        buffer_printf(&text, "%zu more things changed with it", told - MAX_EFFECTS_TOLD);
    add_detail(details, &text);
    if (finding->cause.began_earlier)
        buffer_append_text(
            &text, "It began before the time that was read; give an earlier --since to find when");
    append_recurrence(&text, &finding->cause);
    add_detail(details, &text);
    if (of_several_hosts)
        append_hosts(&text, finding);
    add_detail(details, &text);
    return details;
}

static json_t *name_json(const char *name) {
    return json_text(isempty(name) ? NULL : name);
}

static json_t *rate_json(const Change *change, double rate) {
    return change->base == 0 && change->value == 0 ? json_null() : json_real(rate);
}

json_t *finding_json(const Finding *finding, bool of_several_hosts, const Query *stores) {
    const Change *cause = &finding->cause;
    const Who *who = &cause->key.who;
    CLEANUP(buffer_clear) Buffer summary = {0}, command = {0};
    append_who(&summary, who);
    buffer_u8(&summary, ' ');
    append_deed(&summary, cause);
    Evidence evidence = evidence_of(finding);
    evidence_append_command(&evidence, of_several_hosts ? finding->inquiry->host : NULL, stores,
                            &command);
    const char *event = *cause->key.event               ? cause->key.event
                        : finding->culprit.slowdown > 0 ? "cpu"
                                                        : NULL;
    return json_pack(
        "{so so sb ss so so so so so so so so so so so sb so so so so}", "since",
        json_time(cause->span.since), "until", json_time(cause->span.until), "ongoing",
        cause->lasts && cause->kind <= CHANGE_GROWTH, "kind", kind_name(cause), "event",
        name_json(event), "host", name_json(finding->hosts > 1 ? NULL : finding->inquiry->host),
        "hosts", json_amount(finding->hosts), "unit", name_json(who->unit), "cgroup",
        name_json(who->cgroup), "pod", name_json(who->pod), "container", name_json(who->container),
        "app", name_json(who->app), "function", name_json(finding->culprit.function), "base",
        rate_json(cause, cause->base), "value", rate_json(cause, cause->value), "routine",
        cause->is_routine, "summary", take_sentence(&summary), "details",
        details_json(finding, of_several_hosts), "command", json_text(buffer_text(&command)),
        "evidence", evidence_json(&evidence, of_several_hosts ? finding->inquiry->host : NULL));
}
