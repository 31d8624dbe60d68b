/* A tally has its sum and the part of that which is written, and a batch carries the difference.
 * So whatever a failed batch held goes with the next one.
 *
 * Stored samples are the exception. Those that turn out not to be on the disk leave TALLY_STORED
 * and become a loss, so that the tallies of what is left of the store still add up. */
#include "store/logbook.h"

enum {
    MAX_NAMES = 4096
};

typedef struct TallyState {
    uint64_t sum, written;
} TallyState;

typedef struct NoteState {
    char *text; /* NULL once it is ended */
    bool is_written;
} NoteState;

Logbook logbook_empty(void) {
    return (Logbook){STRING_TABLE_OF(TallyState), STRING_TABLE_OF(NoteState)};
}

void logbook_clear(Logbook *logbook) {
    for (size_t i = 0; i < logbook->notes.count; i++)
        free(((NoteState *)table_value(&logbook->notes, i))->text);
    table_clear(&logbook->notes);
    table_clear(&logbook->tallies);
}

static bool name_fits(const Table *table, const char *name) {
    return strlen(name) <= STORE_MAX_TEXT &&
           (table->count < MAX_NAMES || table_find(table, name) >= 0);
}

int logbook_tally(Logbook *logbook, const char *name, uint64_t amount) {
    if (amount == 0)
        return 0;
    if (!name_fits(&logbook->tallies, name))
        return -E2BIG;
    TallyState *tally = table_ensure(&logbook->tallies, name);
    if (!tally)
        return -ENOMEM;
    tally->sum += amount;
    logbook->has_new_tallies = true;
    return 0;
}

uint64_t logbook_tallied(const Logbook *logbook, const char *prefix) {
    uint64_t sum = 0;
    for (size_t i = 0; i < logbook->tallies.count; i++)
        if (startswith(table_key(&logbook->tallies, i), prefix))
            sum += ((const TallyState *)table_value(&logbook->tallies, i))->sum;
    return sum;
}

uint64_t logbook_unwritten(const Logbook *logbook, const char *name) {
    const TallyState *tally = table_get(&logbook->tallies, name);
    return tally ? tally->sum - tally->written : 0;
}

/* The tally's amount is to be written again, but that of the stored samples is void. */
static void unwrite(Logbook *logbook, const char *name, uint64_t amount) {
    TallyState *tally = table_get(&logbook->tallies, name);
    if (!tally)
        return;
    amount = MIN(amount, tally->written);
    tally->written -= amount;
    tally->sum -= streq(name, TALLY_STORED) ? amount : 0;
    logbook->has_new_tallies |= tally->sum != tally->written;
}

void logbook_lose_written(Logbook *logbook, const char *loss, uint64_t samples) {
    unwrite(logbook, TALLY_STORED, samples);
    unwrite(logbook, "samples.taken", samples); /* so that what is left of the store adds up */
    (void)logbook_tally(logbook, loss, samples);
}

void logbook_take_back(Logbook *logbook, const Index *index, const char *loss) {
    ARRAY_FOREACH(tally, &index->tallies) {
        unwrite(logbook, tally->name, tally->amount);
        if (streq(tally->name, TALLY_STORED))
            (void)logbook_tally(logbook, loss, tally->amount);
    }
}

uint64_t logbook_take_unwritten(Logbook *logbook, const char *name) {
    TallyState *tally = table_get(&logbook->tallies, name);
    if (!tally)
        return 0;
    uint64_t unwritten = tally->sum - tally->written;
    tally->sum = tally->written;
    return unwritten;
}

int logbook_note(Logbook *logbook, const char *key, const char *text) {
    const NoteState *known = table_get(&logbook->notes, key);
    if (known && known->text && text ? streq(known->text, text) : !known && !text)
        return 0;
    if (!name_fits(&logbook->notes, key))
        return -E2BIG;
    CLEANUP(freep) char *copy = text ? strndup(text, STORE_MAX_TEXT) : NULL;
    NoteState *note = text && !copy ? NULL : table_ensure(&logbook->notes, key);
    if (!note)
        return -ENOMEM;
    free(note->text);
    *note = (NoteState){.text = TAKE_PTR(copy)};
    return 0;
}

int logbook_index_tallies(const Logbook *logbook, Index *index) {
    int r = 0;
    for (size_t i = 0; r == 0 && i < logbook->tallies.count; i++) {
        const TallyState *tally = table_value(&logbook->tallies, i);
        if (tally->sum != tally->written)
            r = ARRAY_PUSH(&index->tallies,
                           (Tally){table_key(&logbook->tallies, i), tally->sum - tally->written});
    }
    return r;
}

int logbook_index(const Logbook *logbook, bool starts_segment, Index *index) {
    int r = logbook_index_tallies(logbook, index);
    for (size_t i = 0; r == 0 && i < logbook->notes.count; i++) {
        const NoteState *note = table_value(&logbook->notes, i);
        if (!note->is_written || starts_segment)
            r = ARRAY_PUSH(&index->notes, (Note){table_key(&logbook->notes, i), note->text});
    }
    return r;
}

void logbook_mark_written(Logbook *logbook) {
    for (size_t i = 0; i < logbook->tallies.count; i++) {
        TallyState *tally = table_value(&logbook->tallies, i);
        tally->written = tally->sum;
    }
    logbook->has_new_tallies = false;
    for (size_t i = logbook->notes.count; i > 0; i--) {
        NoteState *note = table_value(&logbook->notes, i - 1);
        note->is_written = true;
        if (!note->text)
            table_remove_at(&logbook->notes, i - 1);
    }
}

void logbook_pass_on(Logbook *from, Logbook *to) {
    CLEANUP(index_clear) Index news = {0};
    if (logbook_index(from, false, &news) < 0)
        return;
    ARRAY_FOREACH(tally, &news.tallies) {
        if (startswith(tally->name, "lost."))
            logbook_lose_written(to, tally->name, tally->amount);
        else
            (void)logbook_tally(to, tally->name, tally->amount);
    }
    ARRAY_FOREACH(note, &news.notes)
        (void)logbook_note(to, note->key, note->text);
    logbook_mark_written(from);
}
