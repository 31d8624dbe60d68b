#include "query/grouper.h"

typedef struct SourceView {
    uint32_t event, host, cgroup, source, cpu;
} SourceView;

int grouper_init(Grouper *grouper, Scan *scan, const Key *keys, size_t count) {
    *grouper = (Grouper){
        .keys = keys,
        .key_count = count,
        .groups = TABLE_OF_KEYS(GroupValues),
        .known = TABLE_OF(SourceView, uint32_t),
    };
    if (count > KEYS_MAX)
        return error_set(scan->error, -E2BIG, "cannot group by more than %d keys", KEYS_MAX);
    for (size_t i = 0; i < count; i++) {
        grouper->by_process |= keys[i].kind >= KEY_USER;
        grouper->by_cpu |= keys[i].kind == KEY_CPU;
    }
    scan_need_keys(scan, keys, count);
    return 0;
}

void grouper_clear(Grouper *grouper) {
    table_clear(&grouper->groups);
    table_clear(&grouper->known);
    array_clear(&grouper->by_source);
    buffer_clear(&grouper->text);
}

void grouper_start_segment(Grouper *grouper) {
    grouper->by_source.count = 0;
    table_clear(&grouper->known);
}

static ssize_t intern_group(Grouper *grouper, Scan *scan, const Row *row) {
    Sample sample = segment_sample(scan->segment, row->source);
    sample.cpu = row->cpu;
    GroupValues group = {0};
    for (size_t i = 0; i < grouper->key_count; i++) {
        grouper->text.bytes.count = 0;
        key_append_value(grouper->keys[i], &sample, &grouper->text);
        group.values[i] = coverage_builder_string(&scan->builder, buffer_text(&grouper->text));
    }
    return grouper->text.failed ? -ENOMEM : table_intern(&grouper->groups, &group);
}

/* What the keys can see of a source. Short-lived processes make many that differ in no more. */
static int intern_view(Grouper *grouper, Scan *scan, const Row *row, uint32_t *ret) {
    const Source *source = &scan->segment->sources.items[row->source];
    SourceView view = {source->event, source->host, source->cgroup,
                       grouper->by_process ? row->source : 0, grouper->by_cpu ? row->cpu : 0};
    uint32_t *known = table_ensure(&grouper->known, &view);
    if (!known)
        return -ENOMEM;
    if (*known == 0) {
        ssize_t group = intern_group(grouper, scan, row);
        if (group < 0)
            return (int)group;
        *known = group + 1;
    }
    *ret = *known;
    return 0;
}

ssize_t grouper_find(Grouper *grouper, Scan *scan, const Row *row) {
    if (grouper->key_count == 0 && grouper->groups.count > 0)
        return 0;
    if (row->source >= grouper->by_source.count &&
        ARRAY_EXTEND(&grouper->by_source, row->source + 1) < 0)
        return -ENOMEM;
    uint32_t *group = &grouper->by_source.items[row->source];
    int r = *group == 0 || grouper->by_cpu ? intern_view(grouper, scan, row, group) : 0;
    return r < 0 ? r : (ssize_t)*group - 1;
}
