#include "report/warnings.h"

#include <inttypes.h>

#include "query/selection.h"
#include "report/numbers.h"
#include "report/time_format.h"
#include "store/tree.h"

#define DAMAGE_LISTED 5
/* Of the samples that the loss is held against. */
#define LOSS_WORTH_A_WARNING 0.01

static const struct {
    const char *note, *warning;
} snapshot_warnings[] = {
    {NOTE_SNAPSHOT_DAMAGE, "the snapshot was made from a damaged store, so samples may be missing"},
    {NOTE_SNAPSHOT_THINNED, "the snapshot was made from thinned data, so its oldest samples have "
                            "no threads and are dated at their segment's start"},
    {NOTE_SNAPSHOT_SUBSET, "the snapshot was made from thinned data, so each of its oldest samples "
                           "stands for others of its process and second"},
    {NOTE_SNAPSHOT_SKIPPED, "the snapshot leaves out thinned data, which lacked the detail that "
                            "its selectors asked for"},
    {NOTE_SNAPSHOT_OVERLAP,
     "the snapshot was made from stores that overlap, so some of it may count twice"},
};

static const struct {
    const char *tally, *warning;
} import_warnings[] = {
    {TALLY_IMPORT_UNDATED, "from a file that has no times, and are all dated at one moment"},
    {TALLY_IMPORT_UNTIMED,
     "from a file that has no times for single samples, and are all dated at its start"},
    {TALLY_IMPORT_SINCE_BOOT,
     "from perf, whose seconds since the machine's start are shown as times in 1970"},
    {TALLY_IMPORT_TOO_DEEP, "from stacks of over 4,096 frames, and lack the outer ones"},
};

/* The tallies of what an event's samples lack. */
static const struct {
    const char *event, *tally;
    double least_share; /* of the event's samples */
    const char *what, *effect;
} missed_details[] = {
    {"disk", "missed.disk_latencies", LOSS_WORTH_A_WARNING, "requests without a known latency",
     "they count as 0, so durations and mean latencies are too low"},
    {"disk", "missed.throttled_requests", LOSS_WORTH_A_WARNING,
     "requests that an I/O limit held and that were not found",
     "their processes' amounts and latencies are too low"},
    {"off-cpu", "missed.waits", LOSS_WORTH_A_WARNING, "waits that were missed",
     "the time off the CPU may be too low"},
    {"lock", "missed.waits", LOSS_WORTH_A_WARNING, "waits that were missed",
     "the time in locks may be too low"},
    {"lock", "missed.lock_stacks", LOSS_WORTH_A_WARNING,
     "waits whose stack was too incomplete to tell a lock", "the time in locks may be too low"},
    {"alloc", "missed.alloc_pauses", 0, "pauses in the sampling of a JVM that allocates very often",
     "its allocations are too low"},
    {"wakeup", "missed.waits", LOSS_WORTH_A_WARNING, "waits that were missed",
     "the time of waits may be too low"},
    {"wakeup", "missed.wakers", LOSS_WORTH_A_WARNING, "waits whose waker was lost",
     "they end in [woken by [unknown]]"},
    {"malloc", "missed.first_allocations", 0,
     "processes or libraries that ran before their probes were set",
     "their first allocations are missing, and all of a short-lived one's"},
    {"malloc", "missed.allocations", LOSS_WORTH_A_WARNING,
     "calls of the allocator whose return was not seen", "the bytes may be too low"},
    {"call", "missed.first_calls", 0,
     "processes or libraries that ran before their probes were set",
     "their first calls may be missing"},
    {"call", "missed.calls", 0, "calls that could not be counted by their place",
     "the counts lack them"},
    {"malloc", "missed.frees", 0, "samples whose block could not be followed",
     "they have freed=unknown"},
};

void warnings_add_damage(json_t *warnings, const Coverage *coverage, const Coverage *other) {
    size_t count = 0;
    ARRAY_FOREACH(damage, &other->damage)
        if (!(coverage && coverage_has_damage(coverage, damage)) && ++count <= DAMAGE_LISTED)
            warnings_add(warnings,
                         "%s is damaged at byte %" PRIu64 " (%s), so samples may be missing",
                         damage->path, damage->offset, damage->reason);
    if (count > DAMAGE_LISTED)
        warnings_add(warnings, "%zu more places are damaged; 'retroprof verify' lists them",
                     count - DAMAGE_LISTED);
}

static void warn_of_estimate(const Coverage *coverage, json_t *warnings) {
    if (coverage->drawn_squares > 0)
        warnings_add(warnings,
                     "this is an estimate from a subset of the %s, so a share may be off by %.2g "
                     "points%s",
                     coverage->is_estimate ? "stacks" : "samples", 100 * coverage_margin(coverage),
                     coverage->is_estimate ? "; --exact reads them all" : "");
    if (coverage->damaged_sum)
        warnings_add(warnings,
                     "%s is damaged, so the samples that it sums were read instead; delete it, and "
                     "the daemon makes it again",
                     coverage->damaged_sum);
}

static void warn_of_stores(const Coverage *coverage, json_t *warnings) {
    if (coverage->resolution > 0)
        warnings_add(warnings, "the window reaches thinned data, whose resolution is %s",
                     format_span(coverage->resolution).text);
    if (coverage->thinned_skipped)
        warnings_add(warnings,
                     "thinned data up to %s is left out, as it lacks the detail that this asks for",
                     time_format(coverage->store.only_totals_until).text);
    if (coverage->merged_left_out > 0)
        warnings_add(warnings, "%s samples are left out, as %s",
                     format_count(coverage->merged_left_out).text,
                     coverage_lacks_times(coverage) ? "their file has only their sums"
                                                    : "thinning has merged them");
    if (coverage->undecided_value > 0)
        warnings_add(warnings,
                     "--match and --exclude cannot see all frames of thinned stacks that end in "
                     "%s, so the total may be off by up to %s",
                     FRAME_NAME_PRUNED,
                     format_amount(coverage->event.unit, coverage->undecided_value).text);
    if (coverage->overlap_doubt)
        warnings_add(warnings, "the stores overlap, and some of that time may count twice: %s",
                     coverage->overlap_doubt);
    for (size_t i = 0; i < ELEMENTSOF(snapshot_warnings); i++)
        if (coverage_note(coverage, snapshot_warnings[i].note))
            warnings_add(warnings, "%s", snapshot_warnings[i].warning);
    for (size_t i = 0; i < ELEMENTSOF(import_warnings); i++) {
        uint64_t count = coverage_tally(coverage, import_warnings[i].tally);
        if (count > 0)
            warnings_add(warnings, "%s samples are %s",
                         count < coverage->store.samples ? format_count(count).text : "the",
                         import_warnings[i].warning);
    }
}

/* "in 14:30:00 to 14:35:00", "for 5min in all, first in ..." */
static void append_when(Buffer *text, const Coverage *coverage, const Spans *spans) {
    nsec_t length = spans_length_within(spans, coverage_window(coverage));
    if (spans->count > 1)
        buffer_printf(text, "during %s in all, first ", format_span(length).text);
    buffer_printf(text, "in %s",
                  time_format_range(spans->items[0].since, spans->items[0].until).text);
}

static void append_remedy(Buffer *text, const Coverage *coverage, const char *event) {
    char key[32];
    (void)snprintf(key, sizeof(key), "event.%s", event);
    const char *problem = coverage_note(coverage, key);
    if (problem)
        buffer_printf(text, "; it is off: %s", problem);
    else if (coverage_note(coverage, NOTE_CONVERTED))
        buffer_append_text(text, "; 'retroprof events' lists those that the file has");
    else if (streq(event, "malloc"))
        buffer_append_text(text, "; to record it, use 'retroprof record -e malloc -- COMMAND'");
    else if (streq(event, "call"))
        buffer_append_text(text, "; to record it, use 'retroprof record -e call:NAME -- COMMAND'");
    else
        buffer_printf(text,
                      "; to record it, add it to 'events' in retroprof.conf and restart the "
                      "daemon, or use 'retroprof record -e %s -- COMMAND'",
                      streq(coverage->event.name, EVENT_WALL) ? EVENT_WALL : event);
}

static void warn_of_absence(const Coverage *coverage, const Absence *absence, json_t *warnings) {
    CLEANUP(buffer_clear) Buffer text = {0};
    bool is_guess = absence->is_inferred && !streq(absence->event, "off-cpu");
    buffer_printf(&text, "the event '%s' %s not recorded ", absence->event,
                  is_guess ? "has no samples, so perhaps it was" : "was");
    if (absence->host_count > 1)
        buffer_printf(&text, "on %zu hosts ", absence->host_count);
    else if (coverage->hosts.count > 1 && *absence->host)
        buffer_printf(&text, "on %s ", absence->host);
    nsec_t length = spans_length_within(&absence->spans, coverage_window(coverage));
    if (coverage->recorded - length < NSEC_PER_SEC)
        buffer_append_text(&text, "in this window");
    else
        append_when(&text, coverage, &absence->spans);
    if (streq(coverage->event.name, EVENT_WALL))
        buffer_printf(&text, ", so wall is only %s there",
                      streq(absence->event, "cpu") ? "off-cpu" : "cpu");
    append_remedy(&text, coverage, absence->event);
    warnings_add(warnings, "%s", buffer_text(&text) ?: "");
}

static void warn_of_losses(const Coverage *coverage, json_t *warnings) {
    uint64_t lost = 0;
    ARRAY_FOREACH(loss, &coverage->losses)
        lost += loss->samples;
    if (share_of(lost, lost + coverage->samples) >= LOSS_WORTH_A_WARNING) {
        CLEANUP(buffer_clear) Buffer when = {0};
        append_when(&when, coverage, &coverage->lossy);
        warnings_add(warnings,
                     "up to %s samples were lost %s, so figures may be too low; 'retroprof status' "
                     "says why",
                     format_count(lost).text, buffer_text(&when) ?: "");
    }
    lost = coverage->undated_losses;
    double loss = share_of(lost, lost + coverage_tally(coverage, "samples.stored"));
    if (loss >= LOSS_WORTH_A_WARNING)
        warnings_add(warnings,
                     "%s samples (%.1f%%) were lost in or near this window; 'retroprof status' "
                     "says why",
                     format_count(lost).text, 100 * loss);
}

static void warn_of_missed_details(const Coverage *coverage, json_t *warnings) {
    const char *name = coverage->event.name ?: "";
    if (streq(name, EVENT_WALL))
        name = "off-cpu";
    /* Its samples, like the tallies, are those of whole segments. */
    const EventCoverage *event = coverage_find_event(coverage, name);
    for (size_t i = 0; i < ELEMENTSOF(missed_details); i++) {
        uint64_t missed = coverage_tally(coverage, missed_details[i].tally);
        if (streq(name, missed_details[i].event) && missed > 0 &&
            (!event || (double)missed >= missed_details[i].least_share * (double)event->samples))
            warnings_add(warnings, "%s, in or near this window: %s; %s", missed_details[i].what,
                         format_count(missed).text, missed_details[i].effect);
    }
}

void warnings_add_missed_lines(json_t *warnings, const Coverage *coverage) {
    static const char *const reasons[][2] = {{"missed.lines_came_late", "was still being read"},
                                             {"missed.lines_unreadable", "could not be read"}};
    for (size_t i = 0; i < ELEMENTSOF(reasons); i++) {
        uint64_t missed = coverage_tally(coverage, reasons[i][0]);
        if (missed > 0)
            warnings_add(
                warnings,
                "samples that lack lines as debug information %s, in or near this window: %s",
                reasons[i][1], format_count(missed).text);
    }
}

json_t *warnings_json(const Coverage *coverage) {
    json_t *warnings = json_array();
    warnings_add_damage(warnings, NULL, coverage);
    warn_of_stores(coverage, warnings);
    warn_of_estimate(coverage, warnings);
    ARRAY_FOREACH(absence, &coverage->absences)
        warn_of_absence(coverage, absence, warnings);
    if (streq(coverage->event.name ?: "", "heap") && !coverage_find_event(coverage, "heap"))
        warnings_add(warnings, "the event 'heap' was not recorded in this window; 'retroprof heap "
                               "PID -o FILE' takes a reading");
    warn_of_losses(coverage, warnings);
    warn_of_missed_details(coverage, warnings);
    return warnings;
}

void warnings_add(json_t *warnings, const char *format, ...) {
    char sentence[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(sentence, sizeof(sentence), format, arguments);
    va_end(arguments);
    json_array_append_new(warnings, json_text(sentence));
}

void warnings_add_pruning(json_t *warnings, uint64_t pruned, uint64_t whole) {
    if (pruned > 0)
        warnings_add(warnings,
                     "the stacks are too many to keep: the lightest, %.1f%% in all, end in %s",
                     100 * share_of(pruned, whole), FRAME_NAME_PRUNED);
}
