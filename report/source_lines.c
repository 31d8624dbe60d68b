#include "report/source_lines.h"

typedef struct Place {
    const char *file; /* the profile has each string once */
    uint64_t line;
} Place;

typedef struct PlaceSum {
    uint32_t frame;
    uint64_t self, total;
    uint64_t counted; /* the last entry in `total`, from 1 */
} PlaceSum;

/* The sums for one way to read the function's name. */
typedef struct Match {
    Table sums;               /* by Place */
    ARRAY(uint32_t) place_of; /* by frame: an index in `sums` plus 1, or 0 */
    uint64_t self, total, without_line;
    const char *module, *build_id; /* of the first frame with a line */
    bool has_several_builds;
} Match;

/* A long window's profile comes in parts. Only the last tells whether the name is a glob. */
typedef struct Counter {
    const char *function; /* its key */
    CallsIdentity identity;
    Buffer key;
    Match exact, glob;
    uint64_t entries, pruned_value;
} Counter;

static void match_clear(Match *match) {
    table_clear(&match->sums);
    array_clear(&match->place_of);
}

static void counter_clear(Counter *counter) {
    buffer_clear(&counter->key);
    match_clear(&counter->exact);
    match_clear(&counter->glob);
}

void source_lines_clear(SourceLines *lines) {
    array_clear(&lines->lines);
    profile_clear(&lines->profile);
}

static int add_frame(Match *match, const Frame *frame, bool matches) {
    ssize_t index = -1;
    if (matches) {
        if ((index = table_intern(&match->sums, &(Place){frame->source_file, frame->source_line})) <
            0)
            return -ENOMEM;
        PlaceSum *sum = table_value(&match->sums, index);
        sum->frame = sum->frame ?: match->place_of.count;
    }
    return ARRAY_PUSH(&match->place_of, index + 1);
}

static int match_new_frames(Counter *counter, const Profile *profile) {
    for (size_t i = counter->exact.place_of.count; i < profile->frames.count; i++) {
        const Frame *frame = &profile->frames.items[i];
        const char *key = i > 0 ? calls_key(frame, counter->identity, &counter->key) : "";
        if (!key)
            return -ENOMEM;
        bool fits_glob =
            counter->identity == CALLS_BY_NAME && calls_name_fits(counter->function, key);
        if (add_frame(&counter->exact, frame, i > 0 && streq(counter->function, key)) < 0 ||
            add_frame(&counter->glob, frame, i > 0 && fits_glob) < 0)
            return -ENOMEM;
    }
    return 0;
}

static void note_build(Match *match, const Frame *frame) {
    if (!match->build_id) {
        match->module = frame->module;
        match->build_id = frame->build_id;
    }
    match->has_several_builds |=
        frame->module == match->module && frame->build_id != match->build_id;
}

static void count_entry(Match *match, const Profile *profile, const ProfileEntry *entry,
                        uint64_t number) {
    uint64_t value = entry->amount.value;
    bool is_seen = false, has_line = false;
    for (uint32_t node = entry->node; node != 0; node = profile->nodes.items[node].parent) {
        uint32_t frame = profile->nodes.items[node].frame, place = match->place_of.items[frame];
        if (place == 0)
            continue;
        PlaceSum *sum = table_value(&match->sums, place - 1);
        if (node == entry->node) {
            sum->self += value;
            match->self += value;
        }
        sum->total += sum->counted == number ? 0 : value;
        sum->counted = number;
        is_seen = true;
        if (profile->frames.items[frame].source_line > 0) {
            has_line = true;
            note_build(match, &profile->frames.items[frame]);
        }
    }
    match->total += is_seen ? value : 0;
    match->without_line += is_seen && !has_line ? value : 0;
}

static Match *chosen_match(Counter *counter) {
    return counter->exact.sums.count > 0 ? &counter->exact : &counter->glob;
}

static int count_part(void *context, const Profile *part) {
    Counter *counter = context;
    if (match_new_frames(counter, part) < 0)
        return -ENOMEM;
    ARRAY_FOREACH(entry, &part->entries)
        count_entry(chosen_match(counter), part, entry, ++counter->entries);
    counter->pruned_value += part->pruned_value;
    return 1;
}

static int compare_lines(const void *a, const void *b) {
    const SourceLine *x = a, *y = b;
    return COMPARE(y->file_weight, x->file_weight)
               ?: strcmp(x->frame->source_file ?: "", y->frame->source_file ?: "")
               ?: COMPARE(x->frame->source_line, y->frame->source_line);
}

static int take_lines(const Match *match, SourceLines *lines) {
    CLEANUP(table_clear) Table weights = STRING_TABLE_OF(uint64_t);
    for (size_t i = 0; i < match->sums.count; i++) {
        const PlaceSum *sum = table_value(&match->sums, i);
        const Frame *frame = &lines->profile.frames.items[sum->frame];
        uint64_t *weight = table_ensure(&weights, frame->source_file ?: "");
        if (!weight || (sum->total > 0 &&
                        ARRAY_PUSH(&lines->lines, (SourceLine){frame, sum->self, sum->total}) < 0))
            return -ENOMEM;
        *weight += sum->total;
    }
    ARRAY_FOREACH(line, &lines->lines)
        line->file_weight = *(uint64_t *)table_get(&weights, line->frame->source_file ?: "");
    ARRAY_SORT(&lines->lines, compare_lines);
    lines->has_several_builds = match->has_several_builds;
    lines->self = match->self;
    lines->total = match->total;
    lines->without_line = match->without_line;
    return 0;
}

int source_lines_query(const Query *query, const Frame *function, CallsIdentity identity,
                       SourceLines *ret, Error *error) {
    CLEANUP(buffer_clear) Buffer key = {0};
    CLEANUP(counter_clear)
    Counter counter = {calls_key(function, identity, &key), identity,
                       .exact.sums = TABLE_OF(Place, PlaceSum),
                       .glob.sums = TABLE_OF(Place, PlaceSum)};
    if (!counter.function)
        return error_out_of_memory(error);
    CLEANUP(source_lines_clear) SourceLines lines = {0};
    ProfileOptions options = {.with_lines = true, .drain = count_part, .drain_context = &counter};
    int r = query_profile(query, &options, &lines.profile, error);
    if (r < 0)
        return r;
    if (count_part(&counter, &lines.profile) < 0 || take_lines(chosen_match(&counter), &lines) < 0)
        return error_out_of_memory(error);
    lines.profile.pruned_value = counter.pruned_value;
    *ret = lines;
    lines = (SourceLines){0};
    return 0;
}
