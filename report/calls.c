#include "report/calls.h"

#include <fnmatch.h>

#include "report/json.h"

typedef struct Edge {
    uint64_t value;
    uint64_t counted; /* the last entry in `value`, from 1 */
} Edge;

/* One for each of the profile's frames. Edges are kept on the first frame of each function. */
typedef struct Neighbour {
    uint32_t first;
    bool matches;
    Edge calls_it, called_by_it;
} Neighbour;

/* A long window's profile comes in parts, so that none is pruned. */
typedef struct Counter {
    const char *function; /* its key */
    CallsIdentity identity;
    bool is_exact; /* it is no glob, as when a frame has that very name */
    Table firsts;  /* by key */
    Buffer key;
    ARRAY(Neighbour) neighbours;
    uint64_t self, total;
    uint64_t entries, pruned_value; /* so far */
} Counter;

static void counter_clear(Counter *counter) {
    table_clear(&counter->firsts);
    buffer_clear(&counter->key);
    array_clear(&counter->neighbours);
}

void calls_clear(Calls *calls) {
    array_clear(&calls->callers);
    array_clear(&calls->callees);
    profile_clear(&calls->profile);
}

const char *calls_key(const Frame *frame, CallsIdentity identity, Buffer *scratch) {
    if (identity == CALLS_BY_NAME)
        return frame->name;
    scratch->bytes.count = 0;
    buffer_u8(scratch, frame->kind == FRAME_KERNEL ? 'k' : 'u');
    json_append_text(scratch, frame->name);
    if (identity == CALLS_AS_IN_TOP)
        json_append_text(scratch, frame->module ?: "");
    return buffer_text(scratch);
}

bool calls_name_fits(const char *function, const char *name) {
    const char *rest = startswith(name, function);
    return (rest && startswith(rest, " (")) || fnmatch(function, name, 0) == 0;
}

/* No earlier part had the function itself, so all that was counted came from the glob. */
static void become_exact(Counter *counter) {
    counter->is_exact = true;
    counter->self = counter->total = 0;
    ARRAY_FOREACH(neighbour, &counter->neighbours)
        *neighbour = (Neighbour){.first = neighbour->first};
}

static int match_new_frames(Counter *counter, const Profile *profile) {
    size_t known = MAX(counter->neighbours.count, 1U);
    if (ARRAY_EXTEND(&counter->neighbours, profile->frames.count) < 0)
        return -ENOMEM;
    for (size_t i = known; i < profile->frames.count; i++) {
        const char *key = calls_key(&profile->frames.items[i], counter->identity, &counter->key);
        uint32_t *first = key ? table_ensure(&counter->firsts, key) : NULL;
        if (!first)
            return -ENOMEM;
        bool is_named = streq(counter->function, key);
        if (is_named && !counter->is_exact)
            become_exact(counter);
        *first = *first ?: i;
        counter->neighbours.items[i] = (Neighbour){
            .first = *first,
            .matches = counter->is_exact ? is_named : calls_name_fits(counter->function, key),
        };
    }
    return 0;
}

static void count_once(const Counter *counter, Edge *edge, uint64_t value) {
    if (edge->counted != counter->entries)
        edge->value += value;
    edge->counted = counter->entries;
}

static void count_entry(Counter *counter, const Profile *profile, const ProfileEntry *entry) {
    Neighbour *neighbours = counter->neighbours.items, *callee = NULL;
    uint64_t value = entry->amount.value;
    bool seen = false;
    counter->entries++;
    for (uint32_t node = entry->node; node != 0; node = profile->nodes.items[node].parent) {
        Neighbour *caller = &neighbours[neighbours[profile->nodes.items[node].frame].first];
        if (!callee && caller->matches)
            counter->self += value;
        if (callee && callee->matches)
            count_once(counter, &caller->calls_it, value);
        if (callee && caller->matches)
            count_once(counter, &callee->called_by_it, value);
        seen = seen || caller->matches;
        callee = caller;
    }
    if (seen)
        counter->total += value;
}

static int count_part(void *context, const Profile *part) {
    Counter *counter = context;
    if (match_new_frames(counter, part) < 0)
        return -ENOMEM;
    ARRAY_FOREACH(entry, &part->entries)
        count_entry(counter, part, entry);
    counter->pruned_value += part->pruned_value;
    return 1;
}

static int add_row(CallsRows *rows, const Frame *frame, const Edge *edge) {
    return edge->counted ? ARRAY_PUSH(rows, (CallsRow){frame, edge->value}) : 0;
}

static int compare_rows(const void *a, const void *b) {
    const CallsRow *x = a, *y = b;
    return COMPARE(y->value, x->value) ?: strcmp(x->frame->name, y->frame->name);
}

static int take_rows(const Counter *counter, Calls *calls) {
    for (size_t i = 1; i < counter->neighbours.count; i++) {
        const Neighbour *neighbour = &counter->neighbours.items[i];
        const Frame *frame = &calls->profile.frames.items[i];
        if (neighbour->matches && neighbour->first == i && calls->name_count++ == 0)
            calls->frame = frame;
        if (add_row(&calls->callers, frame, &neighbour->calls_it) < 0 ||
            add_row(&calls->callees, frame, &neighbour->called_by_it) < 0)
            return -ENOMEM;
    }
    ARRAY_SORT(&calls->callers, compare_rows);
    ARRAY_SORT(&calls->callees, compare_rows);
    calls->self = counter->self;
    calls->total = counter->total;
    calls->profile.pruned_value = counter->pruned_value;
    return 0;
}

int calls_query(const Query *query, const char *function, Calls *ret, Error *error) {
    return calls_query_frame(query, &(Frame){.name = function}, CALLS_BY_NAME, ret, error);
}

int calls_query_frame(const Query *query, const Frame *function, CallsIdentity identity, Calls *ret,
                      Error *error) {
    CLEANUP(buffer_clear) Buffer key = {0};
    CLEANUP(counter_clear)
    Counter counter = {calls_key(function, identity, &key), identity,
                       .is_exact = identity != CALLS_BY_NAME, .firsts = STRING_TABLE_OF(uint32_t)};
    if (!counter.function)
        return error_out_of_memory(error);
    CLEANUP(calls_clear) Calls calls = {0};
    ProfileOptions options = {.drain = count_part, .drain_context = &counter, .may_estimate = true};
    int r = query_profile(query, &options, &calls.profile, error);
    if (r < 0)
        return r;
    if (count_part(&counter, &calls.profile) < 0 || take_rows(&counter, &calls) < 0)
        return error_out_of_memory(error);
    *ret = calls;
    calls = (Calls){0};
    return 0;
}
