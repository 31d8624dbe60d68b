#include "query/episodes.h"

const char *const recorder_events[] = {"cpu",    "off-cpu", "lock",   "disk",   "fault", "alloc",
                                       "wakeup", "run",     "growth", "malloc", NULL};

/* Its strings are interned. */
typedef struct AmountKey {
    uint64_t kind;
    const char *host, *text;
    nsec_t since, import;
} AmountKey;

/* A store's amounts add up. Another store's are a copy, perhaps from earlier, so the most counts.
 */
typedef struct AmountSum {
    size_t episode, store;
    uint64_t in_store;
} AmountSum;

void episode_log_init(EpisodeLog *log, Coverage *coverage) {
    *log = (EpisodeLog){.coverage = coverage, .amounts = TABLE_OF(AmountKey, AmountSum)};
}

static void forget_file(EpisodeLog *log) {
    log->has_stated_events = false;
    table_clear(&log->hosts);
    table_clear(&log->events);
    array_clear(&log->spans);
}

void episode_log_clear(EpisodeLog *log) {
    forget_file(log);
    table_clear(&log->amounts);
}

Span segment_extent(const Segment *segment) {
    if (!segment->has_index || segment->damage)
        return (Span){segment->header.first, segment->header.last};
    Index without_parts = segment->index;
    without_parts.parts.count = 0;
    SegmentHeader range = {0};
    index_summarize(&without_parts, &range);
    ARRAY_FOREACH(part, &segment->index.parts)
        if (part->kind == PART_WAIT_ENDS)
            range.last = MAX(range.last, range.last ? part->last : 0);
    return (Span){range.first, range.last};
}

bool segment_lacks_times(const Segment *segment) {
    ARRAY_FOREACH(tally, &segment->index.tallies)
        if (streq(tally->name, TALLY_IMPORT_UNDATED) || streq(tally->name, TALLY_IMPORT_UNTIMED))
            return true;
    return false;
}

bool episode_has_event(const Episode *episode, const char *event) {
    for (const char *name = episode->text; *name; name += *name == ',') {
        size_t length = strcspn(name, ",");
        if (length == strlen(event) && memcmp(name, event, length) == 0)
            return true;
        name += length;
    }
    return false;
}

static int add_recording(EpisodeLog *log, Episode episode) {
    Episodes *episodes = &log->coverage->episodes;
    if (episodes->count > 0) {
        Episode *last = &episodes->items[episodes->count - 1];
        if (last->kind == EPISODE_RECORDING && last->until == episode.since &&
            last->host == episode.host && last->text == episode.text &&
            last->amount == episode.amount) {
            last->until = episode.until;
            return 0;
        }
    }
    return ARRAY_PUSH(episodes, episode);
}

static int add_amount(EpisodeLog *log, Episode episode) {
    Episodes *episodes = &log->coverage->episodes;
    size_t known = log->amounts.count;
    AmountKey key = {episode.kind, episode.host, episode.text, episode.since, log->import};
    AmountSum *sum = ARRAY_RESERVE(episodes, 1) < 0 ? NULL : table_ensure(&log->amounts, &key);
    if (!sum)
        return -ENOMEM;
    if (log->amounts.count > known) {
        sum->episode = episodes->count++;
        episodes->items[sum->episode] = episode;
    }
    sum->in_store = (sum->store == log->store ? sum->in_store : 0) + episode.amount;
    sum->store = log->store;
    Episode *kept = &episodes->items[sum->episode];
    kept->amount = MAX(kept->amount, sum->in_store);
    return 0;
}

static int add_episode(EpisodeLog *log, Episode episode) {
    Table *strings = &log->coverage->strings;
    ssize_t host = table_intern(strings, episode.host);
    ssize_t text = table_intern(strings, episode.text);
    if (host < 0 || text < 0)
        return -ENOMEM;
    episode.host = table_key(strings, host);
    episode.text = table_key(strings, text);
    return (episode.kind == EPISODE_RECORDING ? add_recording : add_amount)(log, episode);
}

/* A segment is known by its host and its start, which sealing and thinning keep. */
static int add_tallies(EpisodeLog *log, const Segment *segment, const char *host) {
    const Index *index = &segment->index;
    nsec_t start = index->spans.count > 0 ? index->spans.items[0].since : segment->header.first;
    int r = 0;
    ARRAY_FOREACH(tally, &index->tallies)
        r = r
                ?: add_episode(log, (Episode){EPISODE_TALLY, host, tally->name, start, start,
                                              tally->amount});
    return r;
}

static int note_for_inference(EpisodeLog *log, const Segment *segment) {
    const Index *index = &segment->index;
    ARRAY_FOREACH(stats, &index->stats)
        if (table_intern(&log->events, index->events.items[stats->event].name) < 0)
            return -ENOMEM;
    ARRAY_FOREACH(span, &index->spans)
        if (ARRAY_PUSH(&log->spans, *span) < 0)
            return -ENOMEM;
    return index->spans.count == 0 ? ARRAY_PUSH(&log->spans, segment_extent(segment)) : 0;
}

int episode_log_add_segment(EpisodeLog *log, const Segment *segment, const Matcher *matcher) {
    const Index *index = &segment->index;
    log->import = segment_lacks_times(segment) ? segment->header.uptime : 0;
    bool has_copied_tallies = false;
    ARRAY_FOREACH(episode, &index->episodes) {
        log->has_stated_events |= episode->kind == EPISODE_RECORDING;
        has_copied_tallies |= episode->kind == EPISODE_TALLY;
        if (episode->kind <= EPISODE_TALLY && matcher_takes_host(matcher, episode->host) &&
            add_episode(log, *episode) < 0)
            return -ENOMEM;
    }

    /* After each gap a snapshot has a segment without samples, named for the host that saved it. */
    bool names_hosts = index->stats.count > 0 || log->spans.count == 0;
    const char *own_host = index->hosts.count == 0 && matcher_takes_host(matcher, "") ? "" : NULL;
    ARRAY_FOREACH(host, &index->hosts) {
        if (!matcher_takes_host(matcher, *host))
            continue;
        own_host = own_host ?: *host;
        if (names_hosts && table_intern(&log->hosts, *host) < 0)
            return -ENOMEM;
    }
    int r = own_host && !has_copied_tallies ? add_tallies(log, segment, own_host) : 0;
    return r ?: note_for_inference(log, segment);
}

int episode_log_end_file(EpisodeLog *log) {
    CLEANUP(buffer_clear) Buffer events = {0};
    for (const char *const *event = recorder_events; *event; event++)
        if (table_find(&log->events, *event) >= 0)
            buffer_printf(&events, "%s%s", events.bytes.count ? "," : "", *event);
    int r = buffer_text(&events) ? 0 : -ENOMEM;
    for (size_t i = 0; !log->has_stated_events && i < log->hosts.count; i++)
        ARRAY_FOREACH(span, &log->spans)
            r = r
                    ?: add_episode(log, (Episode){EPISODE_RECORDING, table_key(&log->hosts, i),
                                                  buffer_text(&events), span->since, span->until,
                                                  EPISODE_INFERRED});
    forget_file(log);
    return r;
}
