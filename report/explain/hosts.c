#include "report/explain/hosts.h"

#include <math.h>

/* A deploy goes from host to host. */
#define ROLLOUT_TIME (30 * NSEC_PER_MINUTE)

/* Containers and pods have other names on each host. */
static bool is_same_program(const Who *a, const Who *b) {
    return *a->container ? streq(a->app, b->app)
                         : streq(a->unit, b->unit) && streq(a->cgroup, b->cgroup) &&
                               (!*a->app || !*b->app || streq(a->app, b->app));
}

static bool is_alike(const Change *a, const Change *b) {
    Span reach = span_widened(a->span, a->kind >= CHANGE_GROWTH ? ROLLOUT_TIME : 0);
    return a->kind == b->kind && a->is_routine == b->is_routine &&
           streq(a->key.event, b->key.event) && streq(a->key.facet, b->key.facet) &&
           is_same_program(&a->key.who, &b->key.who) &&
           (a->is_routine || span_length(span_shared(reach, b->span)) > 0);
}

/* Only such a host can tell that it did not happen there. */
static bool watched_it(const Inquiry *inquiry, const Change *change) {
    if (2 * coverage_recorded_in(&inquiry->history.coverage, change->span) <
        span_length(change->span))
        return false;
    ARRAY_FOREACH(curve, &inquiry->history.curves)
        if (is_same_program(&change->key.who, &curve->key.who))
            return true;
    return false;
}

/* Takes at most one finding of each other host. */
static void absorb_others(Findings *findings, Finding *finding, const Inquiry *inquiries,
                          size_t count) {
    for (const Inquiry *inquiry = inquiries; inquiry < inquiries + count; inquiry++) {
        finding->hosts_running +=
            inquiry == finding->inquiry || watched_it(inquiry, &finding->cause);
        for (Finding *other = finding + 1;
             inquiry != finding->inquiry && other < findings->items + findings->count; other++)
            if (other->inquiry == inquiry && other->hosts > 0 &&
                is_alike(&finding->cause, &other->cause)) {
                other->hosts = 0;
                finding->hosts++;
                break;
            }
    }
    finding->impact *= sqrt((double)finding->hosts);
}

void hosts_merge_findings(Findings *findings, const Inquiry *inquiries, size_t count) {
    size_t kept = 0;
    ARRAY_FOREACH(finding, findings) {
        if (finding->hosts == 0) {
            array_clear(&finding->effects);
            continue;
        }
        absorb_others(findings, finding, inquiries, count);
        findings->items[kept++] = *finding;
    }
    findings->count = kept;
}
