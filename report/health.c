#include "report/health.h"

#include "query/open_stores.h"
#include "report/runtimes.h"
#include "report/summary.h"
#include "store/checksums.h"
#include "store/retention.h"

#define BINARIES_LISTED 10
/* So that even a busy machine checks all of a small store. */
#define CHECKED_AT_LEAST MIB
/* A shorter recording is mostly names, which are stored once, and says nothing of the long run. */
#define MIN_SPAN_TO_PROJECT NSEC_PER_MINUTE

typedef struct Binary {
    const Frame *frame;
    uint64_t self;   /* spent in its nameless functions */
    uint64_t frames; /* the totals of those, which is about how often one is on a stack */
} Binary;

typedef struct CheckedStore {
    const char *path;
    Coverage *coverage;
} CheckedStore;

static int add_damage(void *context, uint64_t file, uint64_t offset, const char *reason) {
    const CheckedStore *store = context;
    CLEANUP(buffer_clear) Buffer path = {0};
    buffer_append_text(&path, store->path);
    if (file != CHECKSUMS_NO_FOLDER)
        buffer_printf(&path, "/%s", store_file_name(file).text);
    const char *text = buffer_text(&path);
    return text ? coverage_add_damage(store->coverage, &(Damage){text, offset, reason}) : -ENOMEM;
}

int health_check_stores(const Query *query, nsec_t budget, Coverage *coverage, Checked *ret,
                        Error *error) {
    CheckedStore store = {.coverage = coverage};
    ChecksumCheck check = {add_damage, &store, clock_now(CLOCK_MONOTONIC) + budget,
                           .least_size = CHECKED_AT_LEAST};
    for (size_t i = 0; i < query->store_count; i++) {
        store.path = query->stores[i];
        /* Another profiler's file has no checksums, and was read whole when it was converted. */
        if (open_stores_is_substituted(store.path))
            continue;
        int r = checksums_check_store(&check, store.path);
        if (r < 0)
            return error_set(error, r, "cannot check the store %s: %m", store.path);
    }
    *ret = (Checked){check.checked, check.total};
    return 0;
}

static json_t *share_or_null(uint64_t part, uint64_t whole) {
    return whole ? json_real(share_of(part, whole)) : json_null();
}

static bool is_nameless(const Frame *frame) {
    return frame->address != 0 || streq(frame->name, FRAME_NAME_UNKNOWN);
}

static json_t *quality_json(const Functions *functions, uint64_t *ret_frames) {
    uint64_t incomplete = 0, frames = 0, named = 0, whole = functions->coverage.value;
    ARRAY_FOREACH(row, &functions->rows) {
        if (streq(row->frame.name, FRAME_NAME_INCOMPLETE)) {
            incomplete += row->total;
            continue;
        }
        frames += row->total;
        named += is_nameless(&row->frame) ? 0 : row->total;
    }
    *ret_frames = frames;
    return json_pack("{so so so}", "whole_stacks",
                     share_or_null(whole - MIN(incomplete, whole), whole), "named_frames",
                     share_or_null(named, frames), "lost_samples",
                     json_amount(coverage_tally_sum(&functions->coverage, "lost.")));
}

static int compare_binaries(const void *a, const void *b) {
    const Binary *x = a, *y = b;
    return COMPARE(y->frames, x->frames) ?: strcmp(x->frame->module, y->frame->module);
}

static json_t *binaries_json(const Functions *functions, uint64_t all_frames) {
    CLEANUP(table_clear) Table table = STRING_TABLE_OF(Binary);
    ARRAY_FOREACH(row, &functions->rows) {
        if (!row->frame.address || !row->frame.module)
            continue;
        Binary *binary = table_ensure(&table, row->frame.build_id ?: row->frame.module);
        if (!binary)
            return NULL;
        *binary = (Binary){&row->frame, binary->self + row->self, binary->frames + row->total};
    }
    if (table.count > 1)
        qsort(table.values, table.count, sizeof(Binary), compare_binaries);
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(table.count, BINARIES_LISTED); i++) {
        const Binary *binary = table_value(&table, i);
        json_array_append_new(rows, json_pack("{so so sf sf}", "module",
                                              json_text(binary->frame->module), "build_id",
                                              json_text(binary->frame->build_id), "frames_share",
                                              share_of(binary->frames, all_frames), "self_share",
                                              share_of(binary->self, functions->coverage.value)));
    }
    return rows;
}

/* At the rate at which `size` was taken between `since` and `until`. Gaps cost no space, and are
 * known only within the window. */
static json_t *days_that_fit(const Coverage *coverage, uint64_t room, uint64_t size, nsec_t since,
                             nsec_t until) {
    nsec_t span = coverage_recorded_in(coverage, (Span){since, until});
    if (room == 0 || size == 0 || span < MIN_SPAN_TO_PROJECT)
        return json_null();
    return json_real(share_of(room, size) * share_of(span, NSEC_PER_DAY));
}

static json_t *store_json(const Coverage *coverage, Checked checked) {
    StoreCoverage store = coverage->store;
    uint64_t room = retention_room_in_full(store.max_size);
    json_t *hosts = json_array();
    ARRAY_FOREACH(host, &coverage->hosts)
        if (!isempty(*host))
            json_array_append_new(hosts, json_text(*host));
    return json_pack(
        "{so so so so so so so so so so so so so so so}", "hosts", hosts, "oldest",
        json_time(store.first), "newest", json_time(store.last), "samples",
        json_amount(store.samples), "size", json_amount(store.size + store.sums_size), "segments",
        json_amount(store.segments), "thinned_segments", json_amount(store.thinned_segments),
        "thinned_until", json_time(store.thinned_until), "damaged_places",
        json_amount(coverage->damage.count), "checked_size", json_amount(checked.size),
        "checked_share", share_or_null(checked.size, checked.total), "max_size",
        json_amount_or_null(store.max_size), "max_age", json_amount_or_null(store.max_age),
        "days_that_fit",
        days_that_fit(coverage, room, store.size - store.thinned_size,
                      MAX(store.first, store.thinned_until), store.last),
        "days_that_fit_thinned",
        days_that_fit(coverage, store.max_size - MIN(room + store.sums_size, store.max_size),
                      store.thinned_size, store.first, store.thinned_until));
}

json_t *health_json(const Functions *functions, Checked checked) {
    const Coverage *coverage = &functions->coverage;
    json_t *tallies = json_object(), *notes = json_object();
    ARRAY_FOREACH(tally, &coverage->tallies)
        json_set_named(tallies, tally->name, json_amount(tally->amount));
    ARRAY_FOREACH(note, &coverage->notes)
        json_set_named(notes, note->key, json_text(note->text));
    uint64_t frames;
    json_t *quality = quality_json(functions, &frames);
    json_auto_t *health = summary_json(coverage);
    json_t *more = json_pack("{so so so so so so}", "store", store_json(coverage, checked),
                             "quality", quality, "runtimes", runtimes_json(coverage), "tallies",
                             tallies, "notes", notes, "rows", binaries_json(functions, frames));
    return json_object_update_new(health, more) < 0 ? NULL : TAKE_PTR(health);
}
