/* The dictionary of the segment that is being written.
 *
 * - An id is a record's place in its table, and tables only grow. So what has not been written yet
 *   is the tail of each table, and a reader gets the same ids by counting.
 * - Records are hashed as bytes. A key must have zeros for its padding, its memo and whatever is
 *   not stored, and the interner's own copies for its strings.
 * - A caller's record remembers its id in a memo, which holds only with this interner's serial.
 *   Whoever changes such a record must clear its memo.
 * - Node 0 is the root, and a node's parent has a lower id than it. Readers rely on that to handle
 *   a whole tree in one pass. */
#include "store/interner.h"

/* Each is a little under a size at which its table doubles. */
enum {
    MAX_NODES = 500000,
    MAX_FRAMES = 76000,
    MAX_SOURCES = 80000,
    MAX_PROCESSES = 40000,
    MAX_LABELS = 80000,
    MAX_EVENTS = 2500,
    MAX_TEXT = 8 << 20,
};

_Static_assert(MAX_NODES + STORE_MAX_DEPTH < FORMAT_MAX_NODES, "a reader takes a full tree");

/* Where a frame last stood in the tree. Most have one caller, so this spares most look-ups. */
typedef struct FrameHint {
    uint32_t parent, node;
} FrameHint;

#define NO_PARENT UINT32_MAX

int interner_init(Interner *interner) {
    *interner = (Interner){
        .serial = memo_new_dictionary(),
        .strings = STRING_TABLE(),
        .hosts = STRING_TABLE(),
        .events = TABLE_OF_KEYS(EventType),
        .processes = TABLE_OF_KEYS(ProcessInfo),
        .cgroups = TABLE_OF_KEYS(CgroupInfo),
        .label_sets = STRING_TABLE_OF(uint32_t),
        .sources = TABLE_OF_KEYS(Source),
        .frames = TABLE_OF(Frame, FrameHint),
        .nodes = TABLE_OF_KEYS(Node),
        .written.nodes = 1,
    };
    return table_intern(&interner->nodes, &(Node){NO_PARENT, 0}) < 0 ? -ENOMEM : 0;
}

void interner_clear(Interner *interner) {
    Table *tables[] = {&interner->strings,   &interner->hosts,   &interner->events,
                       &interner->processes, &interner->cgroups, &interner->label_sets,
                       &interner->sources,   &interner->frames,  &interner->nodes};
    for (size_t i = 0; i < ELEMENTSOF(tables); i++)
        table_clear(tables[i]);
    array_clear(&interner->labels);
    buffer_clear(&interner->label_key);
}

unsigned interner_percent_full(const Interner *interner) {
    const size_t percents[] = {
        interner->nodes.count * 100 / MAX_NODES,
        interner->frames.count * 100 / MAX_FRAMES,
        interner->sources.count * 100 / MAX_SOURCES,
        (interner->processes.count + interner->cgroups.count) * 100 / MAX_PROCESSES,
        interner->labels.count * 100 / MAX_LABELS,
        (interner->events.count + interner->hosts.count) * 100 / MAX_EVENTS,
        interner->text_size * 100 / MAX_TEXT,
    };
    size_t most = 0;
    for (size_t i = 0; i < ELEMENTSOF(percents); i++)
        most = MAX(most, percents[i]);
    return most;
}

size_t interner_memory(const Interner *interner) {
    const Table *tables[] = {&interner->strings,    &interner->processes, &interner->cgroups,
                             &interner->label_sets, &interner->sources,   &interner->frames,
                             &interner->nodes};
    /* Records share strings, so `text_size` would be far too much. */
    size_t size = interner->string_size + interner->labels.count * sizeof(Label);
    for (size_t i = 0; i < ELEMENTSOF(tables); i++) {
        const Table *table = tables[i];
        size += table->count * ((table->key_size ?: TABLE_ENTRY_OVERHEAD) + table->value_size) +
                (table->slot_mask + 1) * sizeof(*table->slots);
    }
    return size;
}

static ssize_t intern_text(Table *table, const char *text) {
    if (strnlen(text, STORE_MAX_TEXT + 1) <= STORE_MAX_TEXT)
        return table_intern(table, text);
    CLEANUP(freep) char *cut = strndup(text, STORE_MAX_TEXT);
    return cut ? table_intern(table, cut) : -ENOMEM;
}

/* Points a record's strings at the interner's own copies, and returns their size. */
static ssize_t own_strings(Interner *interner, const Layout *layout, void *record) {
    size_t size = 0;
    for (const Field *field = layout->fields; field->coding != FIELD_NONE; field++) {
        const char **text = (void *)((uint8_t *)record + field->offset);
        if (field->coding != FIELD_TEXT || !*text)
            continue;
        size_t known = interner->strings.count;
        ssize_t index = intern_text(&interner->strings, *text);
        if (index < 0)
            return index;
        *text = table_key(&interner->strings, index);
        size_t length = strlen(*text) + 1;
        size += length;
        interner->string_size += interner->strings.count > known ? length : 0;
    }
    return (ssize_t)size;
}

static ssize_t intern_record(Interner *interner, Table *table, const Layout *layout, void *record) {
    size_t known = table->count;
    ssize_t size = own_strings(interner, layout, record);
    ssize_t id = size < 0 ? size : table_intern(table, record);
    if (table->count > known)
        interner->text_size += size;
    return id;
}

static ssize_t remember(const Interner *interner, Memo *memo, ssize_t id) {
    if (id >= 0)
        *memo = (Memo){interner->serial, id};
    return id;
}

ssize_t interner_host(Interner *interner, const char *host) {
    return intern_text(&interner->hosts, host);
}

static ssize_t intern_event(Interner *interner, const EventType *event) {
    EventType key;
    memset(&key, 0, sizeof(key)); /* it has padding */
    key.name = event->name;
    key.unit = event->unit ?: "";
    key.shape = event->shape;
    key.period = event->period;
    return intern_record(interner, &interner->events, &event_layout, &key);
}

ssize_t interner_process(Interner *interner, ProcessInfo *process) {
    if (!process || process->memo.dictionary == interner->serial)
        return process ? process->memo.id : 0;
    ProcessInfo key = *process;
    key.memo = (Memo){0};
    key.start_time = floor_millisecond(MIN(MAX(key.start_time, 0), STORE_MAX_TIME));
    ssize_t index = intern_record(interner, &interner->processes, &process_layout, &key);
    return remember(interner, &process->memo, index < 0 ? index : index + 1);
}

ssize_t interner_cgroup(Interner *interner, CgroupInfo *cgroup) {
    if (!cgroup || cgroup->memo.dictionary == interner->serial)
        return cgroup ? cgroup->memo.id : 0;
    CgroupInfo key = *cgroup;
    key.memo = (Memo){0};
    ssize_t index = intern_record(interner, &interner->cgroups, &cgroup_layout, &key);
    return remember(interner, &cgroup->memo, index < 0 ? index : index + 1);
}

/* Returns where the set starts among the labels. */
static ssize_t intern_labels(Interner *interner, const Label *labels, size_t count) {
    if (count == 0)
        return 0;
    Label owned[STORE_MAX_LABELS];
    size_t text_size = 0;
    interner->label_key.bytes.count = 0;
    for (size_t i = 0; i < count; i++) {
        owned[i] = (Label){labels[i].key ?: "", labels[i].value ?: ""};
        ssize_t size = own_strings(interner, &label_layout, &owned[i]);
        if (size < 0)
            return size;
        text_size += size;
        /* Two addresses stand for the label, and neither is 0, so the key is a string. */
        buffer_uleb(&interner->label_key, (uintptr_t)owned[i].key);
        buffer_uleb(&interner->label_key, (uintptr_t)owned[i].value);
    }

    size_t known = interner->label_sets.count;
    const char *key = buffer_text(&interner->label_key);
    if (!key || ARRAY_RESERVE(&interner->labels, count) < 0)
        return -ENOMEM;
    uint32_t *first = table_ensure(&interner->label_sets, key);
    if (!first)
        return -ENOMEM;
    if (interner->label_sets.count > known) {
        *first = interner->labels.count;
        memcpy(interner->labels.items + *first, owned, count * sizeof(*owned));
        interner->labels.count += count;
        interner->text_size += text_size;
    }
    return *first;
}

ssize_t interner_source(Interner *interner, const Sample *sample, const char *host) {
    ssize_t event = intern_event(interner, sample->event), host_id = interner_host(interner, host);
    ssize_t process = interner_process(interner, sample->process);
    ssize_t cgroup = interner_cgroup(interner, sample->cgroup);
    ssize_t first_label = intern_labels(interner, sample->labels, sample->label_count);
    if (event < 0 || host_id < 0 || process < 0 || cgroup < 0 || first_label < 0)
        return -ENOMEM;
    Source key = {
        .event = event,
        .host = host_id,
        .process = process,
        .cgroup = cgroup,
        .first_label = first_label,
        .label_count = sample->label_count,
        .tid = sample->tid,
        .thread = sample->thread,
    };
    return intern_record(interner, &interner->sources, &source_layout, &key);
}

ssize_t interner_frame(Interner *interner, Frame *frame) {
    if (frame->memo.dictionary == interner->serial)
        return frame->memo.id;
    Frame key = *frame;
    key.memo = (Memo){0};
    key.origin = ORIGIN_UNKNOWN;
    if (key.name)
        key.address = 0;
    return remember(interner, &frame->memo,
                    intern_record(interner, &interner->frames, &frame_layout, &key));
}

/* The function's own entry already has the interner's strings, so none is hashed again. */
static ssize_t intern_at_line(Interner *interner, uint32_t function, uint32_t line) {
    Frame key = *(const Frame *)table_key(&interner->frames, function);
    key.source_line = line;
    ssize_t id = table_find(&interner->frames, &key);
    return id >= 0 ? id : intern_record(interner, &interner->frames, &frame_layout, &key);
}

static ssize_t intern_child(Interner *interner, uint32_t parent, Frame *frame, uint32_t line) {
    ssize_t id = interner_frame(interner, frame);
    if (id >= 0 && line)
        id = intern_at_line(interner, id, line);
    if (id < 0)
        return id;
    /* A new stack's nodes are made in a row, so a parent's first child is often the next. */
    const Node *nodes = (const void *)interner->nodes.keys;
    if (parent + 1 < interner->nodes.count && nodes[parent + 1].parent == parent &&
        nodes[parent + 1].frame == id)
        return parent + 1;
    FrameHint *hint = table_value(&interner->frames, id);
    if (hint->node != 0 && hint->parent == parent)
        return hint->node;
    ssize_t node = table_intern(&interner->nodes, &(Node){parent, id});
    if (node >= 0)
        *hint = (FrameHint){parent, node};
    return node;
}

ssize_t interner_stack(Interner *interner, Frame *const *stack, const uint32_t *lines,
                       size_t depth) {
    /* So that the frames wait for their hints together and not in turn. */
    for (size_t i = 0; i < depth; i++)
        if (stack[i]->memo.dictionary == interner->serial)
            __builtin_prefetch(table_value(&interner->frames, stack[i]->memo.id));

    ssize_t node = 0;
    for (size_t i = 0; i < depth && node >= 0; i++)
        node = intern_child(interner, node, stack[i], lines ? lines[i] : 0);
    return node;
}

ssize_t interner_copy_source(Interner *interner, const Interner *from, uint32_t source) {
    const Source *old = &interner_sources(from)[source];
    ProcessInfo process;
    CgroupInfo cgroup;
    Sample sample = {
        .event = &interner_events(from)[old->event],
        .tid = old->tid,
        .thread = old->thread,
        .labels = old->label_count ? &from->labels.items[old->first_label] : NULL,
        .label_count = old->label_count,
    };
    if (old->process)
        sample.process =
            memcpy(&process, table_key(&from->processes, old->process - 1), sizeof(process));
    if (old->cgroup)
        sample.cgroup = memcpy(&cgroup, table_key(&from->cgroups, old->cgroup - 1), sizeof(cgroup));
    return interner_source(interner, &sample, table_key(&from->hosts, old->host));
}

ssize_t interner_copy_stack(Interner *interner, const Interner *from, uint32_t node) {
    uint32_t frames[STORE_MAX_DEPTH];
    size_t depth = 0;
    for (const Node *nodes = (const void *)from->nodes.keys; node != 0; node = nodes[node].parent)
        frames[depth++] = nodes[node].frame;

    ssize_t copy = 0;
    while (depth > 0 && copy >= 0) {
        Frame frame = *(const Frame *)table_key(&from->frames, frames[--depth]);
        copy = intern_child(interner, copy, &frame, 0);
    }
    return copy;
}

static void write_new(const Layout *layout, const void *records, size_t count, size_t *written,
                      Payload *payload) {
    const uint8_t *first = count ? (const uint8_t *)records + *written * layout->record_size : NULL;
    layout_write(layout, first, count - *written, payload);
    *written = count;
}

void interner_rewind(Interner *interner) {
    interner->written = (InternerCounts){.nodes = 1};
}

int interner_write(Interner *interner, Batch *batch) {
    InternerCounts *written = &interner->written;
    Payload *payload = &batch->payload;
    for (; written->hosts < interner->hosts.count; written->hosts++)
        if (ARRAY_PUSH(&batch->index.hosts, table_key(&interner->hosts, written->hosts)) < 0)
            return -ENOMEM;
    for (; written->events < interner->events.count; written->events++)
        if (ARRAY_PUSH(&batch->index.events, interner_events(interner)[written->events]) < 0)
            return -ENOMEM;

    const Table *processes = &interner->processes, *cgroups = &interner->cgroups;
    const Table *sources = &interner->sources, *frames = &interner->frames;
    if (processes->count > written->processes || cgroups->count > written->cgroups ||
        sources->count > written->sources) {
        write_new(&process_layout, processes->keys, processes->count, &written->processes, payload);
        write_new(&cgroup_layout, cgroups->keys, cgroups->count, &written->cgroups, payload);
        write_new(&label_layout, interner->labels.items, interner->labels.count, &written->labels,
                  payload);
        write_new(&source_layout, sources->keys, sources->count, &written->sources, payload);
        batch_add_part(batch, (Part){.kind = PART_SOURCES, .event = PART_ANY_EVENT});
    }
    if (frames->count > written->frames) {
        write_new(&frame_layout, frames->keys, frames->count, &written->frames, payload);
        batch_add_part(batch, (Part){.kind = PART_FRAMES, .event = PART_ANY_EVENT});
    }
    if (interner->nodes.count > written->nodes) {
        nodes_write(table_key(&interner->nodes, written->nodes), written->nodes,
                    interner->nodes.count - written->nodes, payload);
        batch_add_part(batch, (Part){.kind = PART_NODES, .event = PART_ANY_EVENT});
        written->nodes = interner->nodes.count;
    }
    return 0;
}
