#include "report/explain/culprit.h"

#include <math.h>

#include "query/profile.h"
#include "runtimes/origin.h"

/* Stacks cost much to read, so only this much of a change and of its baseline is. */
#define LONGEST_READ (3 * NSEC_PER_MINUTE)
#define LONGEST_READ_OF_MEMORY (20 * NSEC_PER_MINUTE)
/* The deepest function with this share of the change accounts for it. */
#define ACCOUNTING_SHARE 0.6
/* One that had this much of the baseline too says nothing, unless the change is in itself. */
#define UBIQUITOUS_SHARE 0.8
#define MIN_SAMPLES 3

typedef struct Suspect {
    double totals[2], selves[2]; /* rates: in the baseline, and during the change */
    double depth_sum, weight;    /* during the change */
    FrameOrigin origin;
    size_t last_entry;
} Suspect;

typedef struct Sides {
    Profile profiles[2];
    double wholes[2];
    Table suspects; /* by name */
} Sides;

enum {
    BASE,
    DURING
};

static void sides_clear(Sides *sides) {
    profile_clear(&sides->profiles[BASE]);
    profile_clear(&sides->profiles[DURING]);
    table_clear(&sides->suspects);
}

static Frame *frame_at(const Profile *profile, uint32_t node) {
    return &profile->frames.items[profile->nodes.items[node].frame];
}

/* A wait's runtime, its library and the kernel lie below the stack's end. */
static bool is_nameable(Frame *frame, FrameOrigin origin) {
    return frame->kind != FRAME_MARKER && !frame->address && frame_origin(frame) >= origin;
}

static int add_side(Sides *sides, int side) {
    const Profile *profile = &sides->profiles[side];
    double seconds = seconds_of(profile->coverage.rate_time);
    for (size_t i = 0; seconds > 0 && i < profile->entries.count; i++) {
        const ProfileEntry *entry = &profile->entries.items[i];
        double rate = (double)entry->amount.value / seconds;
        uint32_t depth = 0;
        sides->wholes[side] += rate;
        for (uint32_t node = entry->node; node != 0; node = profile->nodes.items[node].parent)
            depth++;
        FrameOrigin origin =
            entry->node ? frame_origin(frame_at(profile, entry->node)) : ORIGIN_APP;
        for (uint32_t node = entry->node; node != 0;
             node = profile->nodes.items[node].parent, depth--) {
            Frame *frame = frame_at(profile, node);
            Suspect *suspect =
                is_nameable(frame, origin) ? table_ensure(&sides->suspects, frame->name) : NULL;
            if (!suspect && is_nameable(frame, origin))
                return -ENOMEM;
            if (!suspect || suspect->last_entry == 2 * i + side + 1)
                continue;
            suspect->last_entry = 2 * i + side + 1;
            suspect->origin = frame_origin(frame);
            suspect->totals[side] += rate;
            suspect->selves[side] += node == entry->node ? rate : 0;
            suspect->depth_sum += depth * rate;
            suspect->weight += rate;
        }
    }
    return 0;
}

static ssize_t choose_suspect(const Sides *sides, Culprit *culprit) {
    double change = sides->wholes[DURING] - sides->wholes[BASE], deepest = 0;
    ssize_t best = -1;
    for (size_t i = 0; change != 0 && i < sides->suspects.count; i++) {
        const Suspect *suspect = table_value(&sides->suspects, i);
        double share = (suspect->totals[DURING] - suspect->totals[BASE]) / change;
        double own_share = (suspect->selves[DURING] - suspect->selves[BASE]) / change;
        bool is_ubiquitous = sides->wholes[BASE] > 0 &&
                             suspect->totals[BASE] >= UBIQUITOUS_SHARE * sides->wholes[BASE];
        culprit->is_everywhere |= share >= ACCOUNTING_SHARE && is_ubiquitous;
        double depth = suspect->depth_sum / suspect->weight;
        if (share < ACCOUNTING_SHARE || (is_ubiquitous && own_share < ACCOUNTING_SHARE) ||
            depth <= deepest)
            continue;
        deepest = depth;
        best = (ssize_t)i;
        culprit->share = fmin(share, 1);
    }
    return best;
}

typedef struct Tallied {
    const Frame *frame;
    double value;
} Tallied;

/* Names it if one has most of the function's time. */
static int find_place(const Profile *profile, const char *function, bool of_caller,
                      const Frame **ret) {
    CLEANUP(table_clear) Table places = STRING_TABLE_OF(Tallied);
    double whole = 0;
    ARRAY_FOREACH(entry, &profile->entries) {
        uint32_t node = entry->node;
        while (node != 0 && !streq(frame_at(profile, node)->name, function))
            node = profile->nodes.items[node].parent;
        if (node == 0)
            continue;
        whole += (double)entry->amount.value;
        FrameOrigin origin = frame_origin(frame_at(profile, node));
        while (of_caller && node != 0 &&
               (!is_nameable(frame_at(profile, node), origin) ||
                streq(frame_at(profile, node)->name, function)))
            node = profile->nodes.items[node].parent;
        const Frame *frame = frame_at(profile, node);
        char line[16];
        (void)snprintf(line, sizeof(line), "%u", frame->source_line);
        Tallied *place = table_ensure(&places, of_caller ? frame->name : line);
        if (!place)
            return -ENOMEM;
        *place = (Tallied){node ? frame : NULL, place->value + (double)entry->amount.value};
    }
    for (size_t i = 0; i < places.count; i++)
        if (((Tallied *)table_value(&places, i))->value > whole / 2)
            *ret = ((Tallied *)table_value(&places, i))->frame;
    return 0;
}

static int name_culprit(Finding *finding, const Sides *sides, const char *function) {
    const Profile *profile = &sides->profiles[finding->cause.kind == CHANGE_FALL ? BASE : DURING];
    const Frame *own = NULL, *caller = NULL;
    if (find_place(profile, function, false, &own) < 0 ||
        find_place(profile, function, true, &caller) < 0)
        return -ENOMEM;
    Culprit *culprit = &finding->culprit;
    culprit->function = inquiry_keep(finding->inquiry, function);
    culprit->caller = inquiry_keep(finding->inquiry, caller ? caller->name : NULL);
    culprit->file = inquiry_keep(finding->inquiry, own ? own->source_file : NULL);
    culprit->line = own ? own->source_line ?: own->start_line : 0;
    return 0;
}

/* The change whose stacks tell most, and their event; NULL for none. */
static const Change *choose_evidence(const Finding *finding, const char **ret_event) {
    const Change *change = &finding->cause;
    for (size_t i = 0; change->kind >= CHANGE_RESTART && i < finding->effects.count; i++) {
        const Effect *effect = &finding->effects.items[i];
        bool fits = change->kind == CHANGE_OOM_KILL
                        ? effect->change->kind == CHANGE_GROWTH
                        : effect->change->kind <= CHANGE_NEW && effect->change->lasts;
        if (fits && effect->relation == RELATION_OWN && effect->change->measure.role == ROLE_CAUSE)
            change = effect->change;
    }
    const char *event = change->key.event;
    if (startswith(event, "jvm."))
        event = "alloc";
    else if (change->kind == CHANGE_GROWTH || change->kind == CHANGE_OOM_KILL)
        event = "growth";
    const EventCoverage *known = coverage_find_event(&finding->inquiry->history.coverage, event);
    *ret_event = event;
    return known && known->has_stacks && !who_is_host(&change->key.who) &&
                   !streq(change->key.facet, "runnable")
               ? change
               : NULL;
}

static int read_side(const Finding *finding, const Change *change, const char *event, Span span,
                     Profile *ret, Error *error) {
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    Query query;
    int r = inquiry_select(finding->inquiry, event, &change->key.who, &selection, &query, error);
    CLEANUP(buffer_clear) Buffer label = {0};
    buffer_printf(&label, "%s=%s", streq(event, "disk") ? "operation" : "state", change->key.facet);
    if (r == 0 && *change->key.facet)
        r = selection_add_name(&selection, "label", buffer_text(&label) ?: "", error);
    if (r == 0 && change->kind == CHANGE_GROWTH)
        r = selection_add_pid(&selection, change->life.pid, error);
    selection.since = span.since;
    selection.until = span.until;
    selection.ends_at_own = true;
    selection.hides_idle = streq(event, "off-cpu");
    query.files = change->began_earlier ? finding->inquiry->query.files : query.files;
    return r ?: query_profile(&query, &(ProfileOptions){.with_lines = true}, ret, error);
}

int culprit_trace(Finding *finding, Error *error) {
    const char *event;
    const Change *change = choose_evidence(finding, &event);
    if (!change)
        return 0;
    bool is_memory = !change_is_of_rate(change);
    Span during = change->span, base = change->baseline;
    if (is_memory)
        during.since = change->kind == CHANGE_OOM_KILL
                           ? during.since - NSEC_PER_MINUTE
                           : MAX(during.since, during.until - LONGEST_READ_OF_MEMORY);
    else
        during.until = MIN(during.until, during.since + LONGEST_READ);
    if (base.since < during.since)
        base.since = MAX(base.since, base.until - LONGEST_READ);
    base.until = MIN(base.until, base.since + LONGEST_READ);

    CLEANUP(sides_clear) Sides sides = {.suspects = STRING_TABLE_OF(Suspect)};
    int r = read_side(finding, change, event, during, &sides.profiles[DURING], error);
    if (r == 0 && !is_memory && change->base > 0)
        r = read_side(finding, change, event, base, &sides.profiles[BASE], error);
    if (r < 0 ||
        sides.profiles[change->kind == CHANGE_FALL ? BASE : DURING].coverage.samples < MIN_SAMPLES)
        return r;
    if (add_side(&sides, BASE) < 0 || add_side(&sides, DURING) < 0)
        return error_out_of_memory(error);
    finding->culprit.event = event;
    /* What the first release thinned is of a longer time, in which the change may not show. */
    if ((sides.wholes[DURING] - sides.wholes[BASE]) * (change->value - change->base) < 0 &&
        !*change->key.function)
        return 0;
    ssize_t best = *change->key.function ? -1 : choose_suspect(&sides, &finding->culprit);
    const char *function = *change->key.function ? change->key.function
                           : best < 0            ? NULL
                                                 : table_key(&sides.suspects, best);
    return function && name_culprit(finding, &sides, function) < 0 ? error_out_of_memory(error) : 0;
}
