#include "daemon/pipeline/open_waits.h"

#include "base/table.h"

typedef struct OpenWait {
    nsec_t end;     /* or 0 */
    EventSet begun; /* in the store */
    bool named, confirmed;
} OpenWait;

struct OpenWaits {
    StoreWriter *writer;
    Table table; /* struct wait_key -> OpenWait */
    uint64_t ended;
    size_t unnamed;
};

int open_waits_new(StoreWriter *writer, OpenWaits **ret) {
    OpenWaits *waits = malloc(sizeof(*waits));
    if (!waits)
        return -ENOMEM;
    *waits = (OpenWaits){writer, TABLE_OF(struct wait_key, OpenWait)};
    *ret = waits;
    return 0;
}

void open_waits_free(OpenWaits *waits) {
    if (waits)
        table_clear(&waits->table);
    free(waits);
}

int open_waits_add(OpenWaits *waits, struct wait_key key) {
    OpenWait *wait = table_ensure(&waits->table, &key);
    if (!wait)
        return -ENOMEM;
    wait->confirmed = true;
    waits->unnamed++;
    return 0;
}

void open_waits_confirm(OpenWaits *waits, struct wait_key key) {
    OpenWait *wait = table_get(&waits->table, &key);
    if (wait)
        wait->confirmed = true;
}

static void end_at(OpenWaits *waits, size_t index, nsec_t time) {
    OpenWait *wait = table_value(&waits->table, index);
    if (wait->end)
        return;
    wait->end = time;
    waits->ended++;
    if (!wait->named)
        return;

    const struct wait_key *key = table_key(&waits->table, index);
    nsec_t wall_time = time + clock_now(CLOCK_REALTIME) - clock_now(CLOCK_MONOTONIC);
    for (int event = 0; event < EVENT_COUNT; event++)
        if (wait->begun & EVENT_BIT(event))
            (void)store_writer_end_wait(waits->writer, event_type(event), key->tid, wall_time);
    table_remove_at(&waits->table, index);
}

void open_waits_sweep(OpenWaits *waits, nsec_t scan_time) {
    for (size_t i = waits->table.count; i-- > 0;) {
        OpenWait *wait = table_value(&waits->table, i);
        if (wait->confirmed)
            wait->confirmed = false;
        else
            end_at(waits, i, scan_time);
    }
}

void open_waits_end(OpenWaits *waits, struct wait_key key, nsec_t time) {
    ssize_t index = table_find(&waits->table, &key);
    if (index >= 0)
        end_at(waits, index, time);
}

void open_waits_cut(OpenWaits *waits, nsec_t time) {
    for (size_t i = waits->table.count; i-- > 0;)
        end_at(waits, i, time);
}

uint64_t open_waits_ended(const OpenWaits *waits) {
    return waits->ended;
}

size_t open_waits_unnamed(const OpenWaits *waits) {
    return waits->unnamed;
}

int open_waits_store(OpenWaits *waits, struct wait_key key, EventSet events, const Sample *sample) {
    OpenWait *wait = table_get(&waits->table, &key);
    if (!wait)
        return -ENOENT;
    wait->named = true;
    waits->unnamed--;

    int r = 0;
    for (int event = 0; r >= 0 && event < EVENT_COUNT; event++) {
        if (!(events & EVENT_BIT(event)))
            continue;
        Sample part = *sample;
        part.event = event_type(event);
        part.label_count = event == EVENT_OFF_CPU ? sample->label_count : 0;
        part.value = part.duration = MAX(wait->end - (nsec_t)key.since, 0);
        if (wait->end && part.value == 0)
            continue;
        r = wait->end ? store_writer_add(waits->writer, &part)
                      : store_writer_begin_wait(waits->writer, &part);
        wait->begun |= r >= 0 ? EVENT_BIT(event) : 0;
    }
    if (wait->end)
        table_remove(&waits->table, &key);
    return r;
}
