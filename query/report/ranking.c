#include "query/report/ranking.h"

typedef struct CodeRowKey {
    uint32_t group, name, module;
} CodeRowKey;

void ranking_clear(Ranking *ranking) {
    array_clear(&ranking->rows);
    profile_clear(&ranking->profile);
}

static int rank_functions(const Query *query, CodeKey code, Ranking *ranking, Error *error) {
    CLEANUP(functions_clear) Functions functions = {0};
    int r = query_functions(query, code == CODE_KEY_MODULE ? BY_MODULE : BY_FUNCTION, &functions,
                            error);
    if (r < 0)
        return r;
    ranking->profile.coverage = functions.coverage;
    functions.coverage = (Coverage){0};
    if (ARRAY_RESERVE(&ranking->rows, functions.rows.count) < 0)
        return error_out_of_memory(error);
    ARRAY_FOREACH(function, &functions.rows)
        ranking->rows.items[ranking->rows.count++] = (RankingRow){
            .code = function->frame, .self.value = function->self, .total = function->total};
    return 0;
}

static RankingRow group_row(const ProfileGroup *group) {
    RankingRow row = {0};
    memcpy(row.values, group->values, sizeof(row.values));
    return row;
}

static int rank_groups(Ranking *ranking) {
    ARRAY_FOREACH(group, &ranking->profile.groups) {
        RankingRow row = group_row(group);
        row.self = group->amount;
        row.total = group->amount.value;
        if (ARRAY_PUSH(&ranking->rows, row) < 0)
            return -ENOMEM;
    }
    return 0;
}

static Frame code_of(const Frame *frame, CodeKey code) {
    if (code == CODE_KEY_FUNCTION)
        return *frame;
    return (Frame){.name = frame_module_name(frame), .kind = frame->kind};
}

/* Gives each frame the ids of its name and module, which frames of one row share. */
static int identify_frames(const Profile *profile, CodeKey code, CodeRowKey *keys) {
    CLEANUP(table_clear) Table names = STRING_TABLE();
    for (size_t i = 1; i < profile->frames.count; i++) {
        Frame frame = code_of(&profile->frames.items[i], code);
        ssize_t name = table_intern(&names, frame.name);
        ssize_t module = table_intern(&names, frame.module ?: "");
        if (name < 0 || module < 0)
            return -ENOMEM;
        keys[i] = (CodeRowKey){.name = name, .module = module};
    }
    return 0;
}

static int rank_code_in_groups(Ranking *ranking, CodeKey code) {
    const Profile *profile = &ranking->profile;
    /* A row's value is the last entry that it counted, so that recursion counts once. */
    CLEANUP(table_clear) Table rows = TABLE_OF(CodeRowKey, const ProfileEntry *);
    CLEANUP(freep) CodeRowKey *keys = calloc(profile->frames.count + 1, sizeof(*keys));
    /* By frame: its row in the group of its key, plus 1. Most frames are only ever in one group. */
    CLEANUP(freep) uint32_t *last_rows = calloc(profile->frames.count + 1, sizeof(*last_rows));
    if (!keys || !last_rows || identify_frames(profile, code, keys) < 0)
        return -ENOMEM;

    ARRAY_FOREACH(entry, &profile->entries)
        for (uint32_t node = entry->node; node != 0; node = profile->nodes.items[node].parent) {
            uint32_t frame = profile->nodes.items[node].frame;
            bool is_known = last_rows[frame] > 0 && keys[frame].group == entry->group;
            keys[frame].group = entry->group;
            ssize_t index = is_known ? last_rows[frame] - 1 : table_intern(&rows, &keys[frame]);
            last_rows[frame] = index + 1;
            if (index < 0 || ARRAY_RESERVE(&ranking->rows, 1) < 0)
                return -ENOMEM;
            RankingRow *row = &ranking->rows.items[index];
            if ((size_t)index == ranking->rows.count) {
                ranking->rows.count++;
                *row = group_row(&profile->groups.items[entry->group]);
                row->code = code_of(&profile->frames.items[frame], code);
            }
            const ProfileEntry **counted = table_value(&rows, index);
            if (node == entry->node)
                amount_add(&row->self, &entry->amount);
            row->total += *counted == entry ? 0 : entry->amount.value;
            *counted = entry;
        }
    return 0;
}

static int compare_rows(const void *a, const void *b) {
    const RankingRow *x = a, *y = b;
    int order = COMPARE(y->self.value, x->self.value) ?: COMPARE(y->total, x->total);
    for (size_t i = 0; order == 0 && i < KEYS_MAX && x->values[i]; i++)
        order = x->values[i] == y->values[i] ? 0 : strverscmp(x->values[i], y->values[i]);
    return order ?: strcmp(x->code.name ?: "", y->code.name ?: "");
}

static int rank_profile(const Query *query, const Grouping *grouping, Ranking *ranking,
                        Error *error) {
    ProfileOptions options = {
        .keys = grouping->keys,
        .key_count = grouping->key_count,
        .without_stacks = grouping->code == CODE_KEY_NONE,
    };
    int r = query_profile(query, &options, &ranking->profile, error);
    if (r < 0)
        return r;
    r = options.without_stacks ? rank_groups(ranking)
                               : rank_code_in_groups(ranking, grouping->code);
    ARRAY_SORT(&ranking->rows, compare_rows);
    return r < 0 ? error_out_of_memory(error) : 0;
}

/* The sealed totals of functions are fast but have no counts, which are half of a heap's story. */
static bool functions_suffice(const Query *query, const Grouping *grouping) {
    const Patterns *events = &query->selection->keys[KEY_EVENT];
    bool is_heap = events->count == 1 && streq(events->items[0], "heap");
    return grouping->key_count == 0 && grouping->code != CODE_KEY_NONE && !is_heap;
}

int ranking_query(const Query *query, const Grouping *grouping, Ranking *ret, Error *error) {
    Ranking ranking = {0};
    int r = functions_suffice(query, grouping)
                ? rank_functions(query, grouping->code, &ranking, error)
                : rank_profile(query, grouping, &ranking, error);
    if (r < 0) {
        ranking_clear(&ranking);
        return r;
    }
    *ret = ranking;
    return 0;
}
