#include "cli/push/round.h"

#include <xxhash.h>

#include "base/units.h"
#include "report/known_events.h"

/* Pyroscope takes 16,000 stacks and, at once, 2 MiB. One more stack can bring that much again
 * only with hundreds of the longest names. */
#define PROFILE_MAX_STACKS 15000
#define PROFILE_MAX_SIZE MIB
#define ROUND_MAX_SERIES 1000

typedef struct Slot {
    int64_t series, time;
} Slot;

Round round_of(const Protocol *protocol, nsec_t cutoff, bool with_host) {
    return (Round){.protocol = protocol,
                   .cutoff = cutoff,
                   .with_host = with_host,
                   .series = STRING_TABLE(),
                   .series_by_event = STRING_TABLE_OF(size_t),
                   .strings = STRING_TABLE(),
                   .growing = TABLE_OF(Slot, size_t)};
}

void round_clear(Round *round) {
    ARRAY_FOREACH(profile, &round->profiles)
        round->protocol->clear(profile);
    array_clear(&round->profiles);
    table_clear(&round->series);
    table_clear(&round->series_by_event);
    table_clear(&round->strings);
    table_clear(&round->growing);
    buffer_clear(&round->lines);
}

static const char *series_lines(Round *round, const Sample *sample, bool as_other) {
    round->lines.bytes.count = 0;
    round->protocol->append_series(sample, round->with_host, as_other, &round->lines);
    return buffer_text(&round->lines);
}

/* Each event has its own limit, so that waits take none from cpu. */
static ssize_t intern_series(Round *round, const Sample *sample) {
    size_t *count = table_ensure(&round->series_by_event, sample->event->name),
           before = round->series.count;
    const char *lines = count ? series_lines(round, sample, false) : NULL;
    if (lines && *count >= ROUND_MAX_SERIES && table_find(&round->series, lines) < 0)
        lines = series_lines(round, sample, true);
    ssize_t index = lines ? table_intern(&round->series, lines) : -ENOMEM;
    if (index >= 0)
        *count += round->series.count - before;
    return index;
}

static const char *keep_string(Round *round, const char *text) {
    ssize_t index = table_intern(&round->strings, text);
    return index < 0 ? NULL : table_key(&round->strings, index);
}

static int start_profile(Round *round, const char *series, const EventType *event, nsec_t time) {
    PushProfile profile = {.series = series, .event = *event, .window = {time, time}};
    profile.event.name = keep_string(round, event->name);
    profile.event.unit = keep_string(round, event->unit);
    if (!profile.event.name || !profile.event.unit || ARRAY_RESERVE(&round->profiles, 1) < 0)
        return -ENOMEM;
    round->profiles.items[round->profiles.count++] = profile;
    return 0;
}

static bool is_full(const Round *round, const PushProfile *profile) {
    PushSize size = round->protocol->size(profile);
    return size.stacks >= PROFILE_MAX_STACKS || size.bytes >= PROFILE_MAX_SIZE;
}

/* Pyroscope can take two profiles of one series and millisecond for copies of each other, and hosts
 * without a label share their series. So each host's spans start at a time of its own. */
static int64_t span_number(const char *host, nsec_t time) {
    uint64_t phase = XXH3_64bits(host, host ? strlen(host) : 0) % ROUND_PROFILE_SPAN;
    return (time + (nsec_t)phase) / ROUND_PROFILE_SPAN;
}

static PushProfile *find_profile(Round *round, const Sample *sample, nsec_t time) {
    Slot slot = {intern_series(round, sample), span_number(sample->host, time)};
    size_t *number = slot.series < 0 ? NULL : table_ensure(&round->growing, &slot);
    if (!number)
        return NULL;
    if (*number == 0 || is_full(round, &round->profiles.items[*number - 1])) {
        if (start_profile(round, table_key(&round->series, slot.series), sample->event, time) < 0)
            return NULL;
        *number = round->profiles.count;
    }
    return &round->profiles.items[*number - 1];
}

static bool is_profiled(const Sample *sample) {
    return sample->event->shape != SHAPE_GAUGE &&
           (sample->depth > 0 ||
            (known_event_find(sample->event->name) && !streq(sample->event->name, "run")));
}

int round_add(void *context, const Sample *sample) {
    Round *round = context;
    /* A wait may have begun too long ago for the server. */
    nsec_t time = sample->time + (sample->event->shape == SHAPE_INTERVAL ? sample->duration : 0);
    round->visited++;
    round->latest = MAX(round->latest, time);
    if (!is_profiled(sample))
        return 0;
    if (time < round->cutoff) {
        round->expired += MAX(sample->merged, 1);
        return 0;
    }
    PushProfile *profile = find_profile(round, sample, time);
    if (!profile)
        return -ENOMEM;
    profile->window.since = MIN(profile->window.since, time);
    profile->window.until = MAX(profile->window.until, time + NSEC_PER_MSEC);
    if (sample->event->period > 0)
        profile->event.period = MIN(profile->event.period, sample->event->period);
    profile->samples += MAX(sample->merged, 1);
    return round->protocol->add(profile, sample);
}

static int compare_profiles(const void *left, const void *right) {
    const PushProfile *a = left, *b = right;
    return COMPARE(a->window.since, b->window.since) ?: strcmp(a->series, b->series);
}

int round_finish(Round *round) {
    /* The parts of a profile that was too large must not share a millisecond either. */
    CLEANUP(table_clear) Table taken = TABLE_OF_KEYS(Slot);
    ARRAY_FOREACH(profile, &round->profiles) {
        Slot slot = {table_find(&round->series, profile->series), profile->window.since};
        while (table_find(&taken, &slot) >= 0)
            slot.time += NSEC_PER_MSEC;
        if (table_intern(&taken, &slot) < 0)
            return -ENOMEM;
        profile->window = (Span){slot.time, MAX(profile->window.until, slot.time + NSEC_PER_MSEC)};
    }
    ARRAY_SORT(&round->profiles, compare_profiles);
    return 0;
}
