#include "report/source_listing.h"

#include "report/numbers.h"
#include "report/warnings.h"

#define MAX_FILES_READ 20
#define CONTEXT_LINES 2
/* Lines without samples are shown too, unless more than this many lie between two with. */
#define MAX_GAP 40

typedef struct Listing {
    const SourceLines *lines;
    const SourcePlaces *places;
    json_t *rows, *files, *warnings;
    bool has_timed_out, has_failed;

    /* Of the file at hand. */
    const char *recorded_path;
    SourceFile file;
    uint32_t last_shown;
} Listing;

static void add_row(Listing *listing, uint32_t number, uint64_t self, uint64_t total) {
    CLEANUP(buffer_clear) Buffer text = {0};
    bool has_text = number > 0 && number <= listing->file.line_starts.count;
    if (has_text)
        source_file_append_line(&listing->file, number, &text);
    uint64_t whole = listing->lines->profile.coverage.value;
    json_t *row =
        json_pack("{so so so so sf sf so}", "file", json_text(listing->recorded_path), "line",
                  json_amount_or_null(number), "self", json_amount(self), "total",
                  json_amount(total), "self_share", share_of(self, whole), "total_share",
                  share_of(total, whole), "text", json_text(has_text ? buffer_text(&text) : NULL));
    listing->has_failed |= json_array_append_new(listing->rows, row) < 0 || text.failed;
    listing->last_shown = number;
}

static void add_context(Listing *listing, uint64_t first, uint64_t last) {
    last = MIN(last, listing->file.line_starts.count);
    for (uint64_t number = MAX(first, listing->last_shown + 1ULL); number <= last; number++)
        add_row(listing, number, 0, 0);
}

static void add_line(Listing *listing, const SourceLine *line) {
    uint32_t number = line->frame->source_line, start = line->frame->start_line;
    uint64_t shown = listing->last_shown;
    if (number > 0) {
        uint64_t first = shown > 0 && start <= shown ? shown + 1 : start;
        if (first == 0 || first > number || number - first > MAX_GAP)
            first = number - MIN(number, CONTEXT_LINES);
        if (shown > 0)
            add_context(listing, shown + 1, MIN(shown + CONTEXT_LINES, number - 1ULL));
        add_context(listing, first, number - 1);
    }
    add_row(listing, number, line->self, line->total);
}

/* Returns whether the file has changed since the code that ran was made of it. */
static bool check_age(Listing *listing, const Frame *frame) {
    const char *path = buffer_text(&listing->file.path) ?: "";
    nsec_t made =
        frame->built_at ? frame->built_at * NSEC_PER_SEC : listing->lines->profile.coverage.since;
    if (listing->file.changed_at <= made)
        return false;
    warnings_add(listing->warnings, "%s is newer than %s, so its lines may have moved", path,
                 frame->built_at && frame->module ? frame->module : "the first of these samples");
    return true;
}

static void warn_of_missing_file(Listing *listing, int code) {
    const char *path = listing->recorded_path;
    if (code == -ENOENT)
        warnings_add(listing->warnings, "%s was not found; %s --source-dir to name its folder",
                     path, listing->places->includes_recorded_path ? "give" : "start serve with");
    else if (code == -EMEDIUMTYPE)
        warnings_add(listing->warnings, "%s is not shown: its name is not that of a source file",
                     path);
    else if (code == -EFBIG)
        warnings_add(listing->warnings, "%s is not shown: it has over %s", path,
                     format_amount("bytes", SOURCE_MAX_SIZE).text);
    else
        warnings_add(listing->warnings, "cannot read %s: %s", path, strerror(-code));
}

/* `frame` is of the file's last line that has samples. */
static void open_file(Listing *listing, const Frame *frame) {
    bool is_newer = false;
    if (frame->source_file && frame->source_line > 0 && !listing->has_timed_out &&
        json_array_size(listing->files) < MAX_FILES_READ) {
        int r = source_file_find(listing->places, frame, &listing->file);
        listing->has_timed_out = r == -ETIMEDOUT;
        if (r < 0) {
            warn_of_missing_file(listing, r);
        } else if (frame->source_line > listing->file.line_starts.count) {
            warnings_add(listing->warnings, "%s has no line %u, so it is not the source that ran",
                         buffer_text(&listing->file.path) ?: "", frame->source_line);
            source_file_clear(&listing->file);
        } else {
            is_newer = check_age(listing, frame);
        }
    }
    const char *read_from =
        listing->file.line_starts.count ? buffer_text(&listing->file.path) : NULL;
    listing->has_failed |=
        json_array_append_new(listing->files,
                              json_pack("{so so sb}", "file", json_text(frame->source_file),
                                        "read_from", json_text(read_from), "newer", is_newer)) < 0;
}

static void add_file(Listing *listing, const SourceLine *first, const SourceLine *last) {
    listing->recorded_path = first->frame->source_file;
    listing->last_shown = 0;
    open_file(listing, last->frame);
    for (const SourceLine *line = first; line <= last; line++)
        add_line(listing, line);
    add_context(listing, 0, listing->last_shown + (uint64_t)CONTEXT_LINES);
    source_file_clear(&listing->file);
}

static const char *why_no_line(const Frame *frame, const Coverage *coverage) {
    if (coverage_note(coverage, NOTE_CONVERTED))
        return "the other profiler's file gives none that is read";
    switch (frame->kind) {
    case FRAME_NATIVE:
        return "native code needs debug information, and the daemon keeps callers' lines only with "
               "'lines = all'";
    case FRAME_JS:
        return "only optimised JavaScript has lines, and the daemon keeps those of callers only "
               "with 'lines = all'";
    case FRAME_KERNEL:
    case FRAME_DOTNET:
    case FRAME_JIT:
        return "this kind of code never has one";
    default:
        return "the daemon keeps callers' lines only with 'lines = all'";
    }
}

json_t *source_listing_rows(const SourceLines *lines, const SourcePlaces *places, json_t *summary) {
    Listing listing = {lines, places, json_array(), json_array(),
                       json_object_get(summary, "warnings")};
    const SourceLine *items = lines->lines.items;
    for (size_t first = 0, last = 0; last < lines->lines.count; last++)
        if (last + 1 == lines->lines.count ||
            items[last + 1].frame->source_file != items[last].frame->source_file) {
            add_file(&listing, &items[first], &items[last]);
            first = last + 1;
        }
    if (json_array_size(listing.files) > MAX_FILES_READ)
        warnings_add(listing.warnings, "only the first %d files are read; name fewer functions",
                     MAX_FILES_READ);
    if (lines->without_line > 0)
        warnings_add(listing.warnings, "%.1f%% of the function's total has no line: %s",
                     100 * share_of(lines->without_line, lines->total),
                     why_no_line(items->frame, &lines->profile.coverage));
    if (lines->has_several_builds)
        warnings_add(
            listing.warnings,
            "these samples are of several builds, whose lines may differ; select one by time");
    warnings_add_missed_lines(listing.warnings, &lines->profile.coverage);
    json_t *more = json_pack("{s{so so} so}", "function", "self", json_amount(lines->self), "total",
                             json_amount(lines->total), "files", listing.files);
    if (json_object_update_new(summary, more) < 0 || listing.has_failed)
        json_decref(TAKE_PTR(listing.rows));
    return listing.rows;
}
