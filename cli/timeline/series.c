#include "cli/timeline/series.h"

/* With one more for the rest, each has a glyph of its own. */
#define MAX_KEPT (GRID_BAR_PARTS - 1)
#define MIN_KEPT 2
#define TITLE_MAX 16
#define REST_NAME "[other]"
/* What a column takes beside its title, and what one with a short title does: "1023.9 MiB". */
#define GUTTER 2
#define AMOUNT_WIDTH 10

KeyText series_title(const Terminal *terminal, const Series *series, size_t index,
                     size_t key_count) {
    bool shortens = terminal->width && !terminal->full_names;
    CLEANUP(buffer_clear) Buffer name = {0};
    for (size_t i = 0; i < (series->is_rest ? 1 : key_count); i++) {
        const char *value = *series->values[i] ? series->values[i] : GROUP_NAME_NONE;
        size_t implied = shortens && endswith(value, ".service") ? strlen(".service") : 0;
        buffer_printf(&name, "%s%.*s", i ? "/" : "", (int)(strlen(value) - implied), value);
    }
    const char *text = buffer_text(&name) ?: "";
    size_t length = strnlen(text, shortens ? TITLE_MAX : sizeof(KeyText) / 2);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    KeyText title;
    (void)snprintf(title.text, sizeof(title.text), "%s %.*s", grid_bar_glyph(terminal, index),
                   (int)length, text);
    return title;
}

/* How far its highest step lies above its mean. */
static uint64_t spike_of(const Series *series, size_t step_count) {
    uint64_t highest = 0, sum = 0;
    for (size_t i = 0; i < step_count; i++) {
        highest = MAX(highest, series->steps[i]);
        sum = add_saturating(sum, series->steps[i]);
    }
    return highest - sum / MAX(step_count, 1);
}

/* The index of the best one that is not yet kept, or -1. Series come largest first. */
static ssize_t next_notable(const Timeline *timeline, const bool *is_kept, bool by_spike) {
    ssize_t best = -1;
    uint64_t most = 0;
    for (size_t i = 0; i < timeline->series.count; i++) {
        const Series *series = &timeline->series.items[i];
        if (is_kept[i] || series->is_rest)
            continue;
        uint64_t spike = by_spike ? spike_of(series, timeline->step_count) : 0;
        if (best < 0 || spike > most) {
            best = (ssize_t)i;
            most = spike;
        }
    }
    return best;
}

static void add_to_rest(Series *rest, const Series *series, size_t step_count) {
    for (size_t i = 0; i < step_count; i++) {
        rest->steps[i] = add_saturating(rest->steps[i], series->steps[i]);
        rest->present[i] |= series->present[i];
    }
    rest->total = add_saturating(rest->total, series->total);
}

static void fold_others(Timeline *timeline, const bool *is_kept) {
    Series rest = {0};
    size_t count = 0;
    for (size_t i = 0; i < timeline->series.count; i++) {
        Series *series = &timeline->series.items[i];
        if (is_kept[i]) {
            timeline->series.items[count++] = *series;
        } else if (!rest.is_rest) {
            rest = (Series){{REST_NAME}, true, series->steps, series->present, series->total};
        } else {
            add_to_rest(&rest, series, timeline->step_count);
            series_clear(series);
        }
    }
    if (rest.is_rest)
        timeline->series.items[count++] = rest;
    timeline->series.count = count;
}

int series_keep_notable(Timeline *timeline, const Terminal *terminal, size_t key_count,
                        size_t room) {
    CLEANUP(freep) bool *is_kept = calloc(timeline->series.count + 1, sizeof(*is_kept));
    if (!is_kept)
        return -ENOMEM;
    size_t used = 0;
    for (size_t kept = 0; kept < MAX_KEPT; kept++) {
        ssize_t next = next_notable(timeline, is_kept, kept % 2 == 0);
        if (next < 0)
            break;
        KeyText title = series_title(terminal, &timeline->series.items[next], kept, key_count);
        used += MAX(terminal_text_width(title.text), AMOUNT_WIDTH) + GUTTER;
        size_t for_rest = kept + 1 < timeline->series.count ? AMOUNT_WIDTH + GUTTER : 0;
        if (kept >= MIN_KEPT && used + for_rest > room)
            break;
        is_kept[next] = true;
    }
    fold_others(timeline, is_kept);
    return 0;
}
