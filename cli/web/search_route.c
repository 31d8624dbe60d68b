#include "cli/web/search_route.h"

#include <ctype.h>

#include "query/regex/regex.h"
#include "report/summary.h"

/* As the page's search.js: the text counts as it stands, and as an expression if it is one. */
typedef struct Search {
    const char *text;
    bool ignores_case, has_regex;
    Regex regex;
    Buffer name;
} Search;

static void search_clear(Search *search) {
    regex_clear(&search->regex);
    buffer_clear(&search->name);
}

/* \S and its like are no capitals. */
static bool has_capital(const char *text) {
    for (const char *letter = text; *letter; letter++) {
        bool is_class = letter > text && letter[-1] == '\\' && strchr("BDSW", *letter);
        if (isupper((uint8_t)*letter) && !is_class)
            return true;
    }
    return false;
}

static int search_matches(Search *search, const char *name) {
    search->name.bytes.count = 0;
    for (; *name; name++)
        buffer_u8(&search->name, search->ignores_case ? tolower((uint8_t)*name) : *name);
    const char *text = buffer_text(&search->name);
    if (!text)
        return -ENOMEM;
    if (search->ignores_case ? strcasestr(text, search->text) : strstr(text, search->text))
        return 1;
    return search->has_regex ? regex_search(&search->regex, text) : 0;
}

/* The graph draws a group's values as frames. Returns as search_matches() does. */
static int search_matches_group(Search *search, const ProfileGroup *group) {
    int r = 0;
    for (size_t i = 0; r == 0 && i < KEYS_MAX && group->values[i]; i++)
        r = search_matches(search, *group->values[i] ? group->values[i] : GROUP_NAME_NONE);
    return r;
}

static int sum_matches(Search *search, const Profile *profile, uint64_t *ret) {
    CLEANUP(freep) bool *of_group = calloc(profile->groups.count + 1, sizeof(bool));
    CLEANUP(freep) bool *of_frame = calloc(profile->frames.count + 1, sizeof(bool));
    CLEANUP(freep) bool *of_node = calloc(profile->nodes.count + 1, sizeof(bool));
    if (!of_group || !of_frame || !of_node)
        return -ENOMEM;
    for (size_t i = 0; i < profile->groups.count; i++) {
        int r = search_matches_group(search, &profile->groups.items[i]);
        if (r < 0)
            return r;
        of_group[i] = r;
    }
    for (size_t i = 1; i < profile->frames.count; i++) {
        int r = search_matches(search, profile->frames.items[i].name);
        if (r < 0)
            return r;
        of_frame[i] = r;
    }
    const Node *nodes = profile->nodes.items;
    for (size_t i = 1; i < profile->nodes.count; i++)
        of_node[i] = of_node[nodes[i].parent] || of_frame[nodes[i].frame];
    *ret = 0;
    ARRAY_FOREACH(entry, &profile->entries)
        *ret += of_node[entry->node] || of_group[entry->group] ? entry->amount.value : 0;
    return 0;
}

int search_route_answer(const Question *question, Reply *reply, Error *error) {
    if (isempty(question->search))
        return error_set(error, -EDOM, "the parameter 'search' is missing");
    CLEANUP(search_clear)
    Search search = {question->search, .ignores_case = !has_capital(question->search)};
    search.has_regex = regex_init(&search.regex, search.text, NULL) == 0;

    CLEANUP(profile_clear) Profile profile = {0};
    const Grouping *by = &question->grouping;
    ProfileOptions options = {by->keys, by->key_count, .may_estimate = true};
    int r = query_profile(&question->query, &options, &profile, error);
    if (r < 0)
        return r;
    uint64_t matched;
    if ((r = sum_matches(&search, &profile, &matched)) < 0)
        return r == -ETIME ? error_set(error, r, "the search takes too long on these names")
                           : error_out_of_memory(error);
    return reply_set_merged(
        reply, summary_json(&profile.coverage),
        json_pack("{so sb}", "matched", json_amount(matched), "regex", search.has_regex), error);
}
