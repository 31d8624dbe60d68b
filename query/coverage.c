#include "query/coverage.h"

#include <math.h>

/* A file can be damaged every few bytes. Beyond this many places, one may be listed twice. */
#define DAMAGE_COMPARED 1024

void coverage_clear(Coverage *coverage) {
    array_clear(&coverage->gaps);
    array_clear(&coverage->unobserved);
    ARRAY_FOREACH(absence, &coverage->absences)
        array_clear(&absence->spans);
    array_clear(&coverage->absences);
    array_clear(&coverage->losses);
    array_clear(&coverage->lossy);
    array_clear(&coverage->episodes);
    array_clear(&coverage->damage);
    array_clear(&coverage->events);
    array_clear(&coverage->hosts);
    array_clear(&coverage->tallies);
    array_clear(&coverage->notes);
    table_clear(&coverage->strings);
    *coverage = (Coverage){0};
}

uint64_t coverage_tally(const Coverage *coverage, const char *name) {
    ARRAY_FOREACH(tally, &coverage->tallies)
        if (streq(tally->name, name))
            return tally->amount;
    return 0;
}

bool coverage_lacks_times(const Coverage *coverage) {
    return coverage_tally(coverage, TALLY_IMPORT_UNDATED) > 0 ||
           coverage_tally(coverage, TALLY_IMPORT_UNTIMED) > 0;
}

uint64_t coverage_tally_sum(const Coverage *coverage, const char *prefix) {
    uint64_t sum = 0;
    ARRAY_FOREACH(tally, &coverage->tallies)
        if (startswith(tally->name, prefix))
            sum += tally->amount;
    return sum;
}

const EventCoverage *coverage_find_event(const Coverage *coverage, const char *name) {
    ARRAY_FOREACH(event, &coverage->events)
        if (streq(event->type.name, name))
            return event;
    return NULL;
}

const char *coverage_note(const Coverage *coverage, const char *key) {
    ARRAY_FOREACH(note, &coverage->notes)
        if (streq(note->key, key))
            return note->text;
    return NULL;
}

bool coverage_has_damage(const Coverage *coverage, const Damage *damage) {
    for (size_t i = 0; i < MIN(coverage->damage.count, (size_t)DAMAGE_COMPARED); i++) {
        const Damage *known = &coverage->damage.items[i];
        if (known->offset == damage->offset && streq(known->path, damage->path))
            return true;
    }
    return false;
}

int coverage_add_damage(Coverage *coverage, const Damage *damage) {
    if (coverage_has_damage(coverage, damage))
        return 0;
    ssize_t path = table_intern(&coverage->strings, damage->path);
    if (path < 0)
        return -ENOMEM;
    return ARRAY_PUSH(&coverage->damage, (Damage){table_key(&coverage->strings, path),
                                                  damage->offset, damage->reason});
}

int coverage_merge_damage(Coverage *coverage, const Coverage *other) {
    int r = 0;
    ARRAY_FOREACH(damage, &other->damage)
        r = r ?: coverage_add_damage(coverage, damage);
    return r;
}

double coverage_margin(const Coverage *coverage) {
    return coverage->value > 0 ? fmin(sqrt(coverage->drawn_squares) / (double)coverage->value, 1)
                               : 0;
}

nsec_t coverage_recorded_in(const Coverage *coverage, Span span) {
    return span_length(span) - spans_length_within(&coverage->gaps, span);
}

nsec_t coverage_observed_in(const Coverage *coverage, Span span) {
    return span_length(span) - spans_length_within(&coverage->unobserved, span);
}
