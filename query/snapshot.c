#include "query/snapshot.h"

#include "query/episodes.h"
#include "query/lives.h"
#include "query/stream.h"

static int copy_sample(void *writer, const Sample *sample) {
    return store_writer_add(writer, sample);
}

static int copy_life(void *writer, const Life *life) {
    return store_writer_add_life(writer, life);
}

static int copy_health(const Coverage *coverage, StoreWriter *writer) {
    int r = 0;
    ARRAY_FOREACH(tally, &coverage->tallies)
        r = r ?: store_writer_tally(writer, tally->name, tally->amount);
    ARRAY_FOREACH(note, &coverage->notes)
        r = r ?: store_writer_note(writer, note->key, note->text);
    if (r == 0 && coverage->damage.count > 0)
        r = store_writer_note(writer, NOTE_SNAPSHOT_DAMAGE, "its store was damaged in this window");
    if (r == 0 && coverage->resolution == NSEC_PER_SEC)
        r = store_writer_note(writer, NOTE_SNAPSHOT_SUBSET,
                              "its oldest samples each stand for others of their second");
    else if (r == 0 && coverage->resolution > 0)
        r = store_writer_note(
            writer, NOTE_SNAPSHOT_THINNED,
            "its oldest samples are totals, each dated at the start of the time that it sums");
    if (r == 0 && coverage->thinned_skipped)
        r = store_writer_note(writer, NOTE_SNAPSHOT_SKIPPED, "thinned data was left out of it");
    if (r == 0 && coverage->overlap_doubt)
        r = store_writer_note(writer, NOTE_SNAPSHOT_OVERLAP, "its stores overlapped");
    return r;
}

/* Of the snapshot, only the window and the selected events were recorded. */
static int copy_recording(Episode episode, Span window, const Matcher *matcher,
                          StoreWriter *writer) {
    CLEANUP(buffer_clear) Buffer events = {0};
    for (const char *const *event = recorder_events; *event; event++)
        if (episode_has_event(&episode, *event) && matcher_takes_event(matcher, *event))
            buffer_printf(&events, "%s%s", events.bytes.count ? "," : "", *event);
    Span span = span_shared((Span){episode.since, episode.until}, window);
    episode.since = span.since;
    episode.until = span.until;
    if (!(episode.text = buffer_text(&events)))
        return -ENOMEM;
    return span_length(span) > 0 ? store_writer_add_episode(writer, &episode) : 0;
}

static int copy_episodes(const Coverage *coverage, const Selection *selection,
                         StoreWriter *writer) {
    CLEANUP(matcher_clear) Matcher matcher;
    int r = matcher_init(&matcher, selection);
    ARRAY_FOREACH(episode, &coverage->episodes)
        if (r == 0)
            r = episode->kind == EPISODE_RECORDING
                    ? copy_recording(*episode, coverage_window(coverage), &matcher, writer)
                    : store_writer_add_episode(writer, episode);
    return r;
}

static int copy_spans(const Coverage *coverage, StoreWriter *writer, Error *error) {
    nsec_t since = coverage->since;
    for (size_t i = 0; i <= coverage->gaps.count; i++) {
        Span gap = i < coverage->gaps.count ? coverage->gaps.items[i] : (Span){coverage->until, 0};
        int r = gap.since > since ? store_writer_flush(writer, since, gap.since, error) : 0;
        if (r < 0)
            return r;
        since = gap.until;
    }
    return 0;
}

int query_snapshot(const Query *query, StoreWriter *writer, Coverage *ret, Error *error) {
    Selection selection = *query->selection;
    char every_event[] = "*", *patterns[] = {every_event};
    if (selection.keys[KEY_EVENT].count == 0)
        selection.keys[KEY_EVENT] = (Patterns){patterns, 1, 1};
    Query all_events = *query;
    all_events.selection = &selection;

    /* First, so that every segment has it. */
    if ((selection.frame_kinds != 0 || selection.ends_at_own) &&
        store_writer_note(writer, NOTE_SNAPSHOT_FRAMES, "its stacks have only some frames") < 0)
        return error_out_of_memory(error);
    CLEANUP(coverage_clear) Coverage coverage = {0}, of_lives = {0};
    int r = query_samples(&all_events, copy_sample, writer, &coverage, error)
                ?: query_lives(query, SIZE_MAX, copy_life, writer, &of_lives, error);
    if (r < 0)
        return r;
    r = coverage_merge_damage(&coverage, &of_lives) ?: copy_episodes(&coverage, &selection, writer) ?: copy_health(&coverage, writer);
    if (r < 0)
        return error_set(error, r, "cannot copy the recording's health: %m");
    r = copy_spans(&coverage, writer, error);
    if (r == 0 && ret) {
        *ret = coverage;
        coverage = (Coverage){0};
    }
    return r;
}
