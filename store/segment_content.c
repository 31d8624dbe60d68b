/* Decodes a segment's parts: its dictionaries, its tree, its rows, its lives and its totals.
 *
 * A checksum does not show that a file is honest. So each id is checked here, or by the decoder
 * that is called, against what has been loaded, and callers may use it as an index. */
#include "store/segment_parts.h"

typedef int (*PartLoader)(Segment *segment, Cursor *payload, void *context);

/* Later batches build on these parts, so damage to one ends the segment there. */
static int load_parts(Segment *segment, PartKind kind, PartLoader load, void *context) {
    ARRAY_FOREACH(part, &segment->index.parts) {
        if (part->kind != kind || part->batch >= segment->usable_batches)
            continue;
        Cursor payload;
        int r = segment_read_payload(segment, part, &payload);
        if (r == 0)
            r = load(segment, &payload, context);
        if (r < 0) {
            segment->usable_batches = part->batch;
            return segment_absorb_damage(segment, part->offset, r);
        }
    }
    return 0;
}

static bool source_is_sound(const Segment *segment, const Source *source) {
    return source->event < segment->index.events.count &&
           source->host < segment->index.hosts.count &&
           source->process <= segment->processes.count &&
           source->cgroup <= segment->cgroups.count && source->label_count <= STORE_MAX_LABELS &&
           (uint64_t)source->first_label + source->label_count <= segment->labels.count;
}

static int load_sources(Segment *segment, Cursor *payload, void *context) {
    size_t known_labels = segment->labels.count, known_sources = segment->sources.count;
    TextPool *texts = &segment->texts;
    int r = layout_read(&process_layout, payload, texts, &segment->processes)
                ?: layout_read(&cgroup_layout, payload, texts, &segment->cgroups)
                ?: layout_read(&label_layout, payload, texts, &segment->labels)
                ?: layout_read(&source_layout, payload, texts, &segment->sources);
    for (size_t i = known_labels; r == 0 && i < segment->labels.count; i++)
        if (!segment->labels.items[i].key || !segment->labels.items[i].value)
            r = -EBADMSG;
    for (size_t i = known_sources; r == 0 && i < segment->sources.count; i++)
        if (!source_is_sound(segment, &segment->sources.items[i]))
            r = -EBADMSG;
    if (r < 0)
        segment->sources.count = known_sources;
    return r;
}

static int load_wait_ends(Segment *segment, Cursor *payload, void *context) {
    CLEANUP(array_clear) ARRAY(WaitEnd) ends = {0};
    int r = layout_read(&wait_end_layout, payload, &segment->texts, &ends);
    ARRAY_FOREACH(end, &ends) {
        if (end->wait >= FORMAT_MAX_WAITS || end->duration < 0 || end->duration > STORE_MAX_TIME)
            return -EBADMSG;
        if (ARRAY_EXTEND(&segment->wait_durations, end->wait + 1) < 0)
            return -ENOMEM;
        segment->wait_durations.items[end->wait] = end->duration + 1;
    }
    return r;
}

int segment_load_sources(Segment *segment) {
    if (segment->has_sources)
        return 0;
    segment->has_sources = true;
    return segment_load_index(segment)
               ?: load_parts(segment, PART_SOURCES, load_sources, NULL)
               ?: load_parts(segment, PART_WAIT_ENDS, load_wait_ends, NULL);
}

static int load_frames(Segment *segment, Cursor *payload, void *context) {
    size_t known = segment->frames.count;
    int r = layout_read(&frame_layout, payload, &segment->texts, &segment->frames);
    for (size_t i = known; i < segment->frames.count; i++)
        if (segment->frames.items[i].kind >= FRAME_KIND_COUNT) /* from a later release */
            segment->frames.items[i].kind = FRAME_JIT;
    return r;
}

int segment_load_frames(Segment *segment) {
    if (segment->has_frames)
        return 0;
    segment->has_frames = true;
    return segment_load_index(segment) ?: load_parts(segment, PART_FRAMES, load_frames, NULL);
}

static int load_nodes(Segment *segment, Cursor *payload, void *depths) {
    if (segment_is_sealed(segment))
        return tree_read(payload, segment->frames.count, &segment->tree, &segment->classes);
    return nodes_read(payload, segment->frames.count, &segment->tree, depths);
}

int segment_load_tree(Segment *segment) {
    if (segment->has_tree)
        return 0;
    segment->has_tree = true;
    CLEANUP(buffer_clear) Buffer depths = {0};
    PartKind kind = segment_is_sealed(segment) ? PART_TREE : PART_NODES;
    return ARRAY_PUSH(&segment->tree, (Node){0})
               ?: segment_load_sources(segment)
               ?: segment_load_frames(segment) ?: load_parts(segment, kind, load_nodes, &depths);
}

/* A journal's row for a wait has in `duration` what its start lost to rounding. */
static void resolve_waits(const Segment *segment, Rows *rows) {
    size_t kept = 0;
    ARRAY_FOREACH(row, rows) {
        if (row->wait) {
            nsec_t ended = row->wait < segment->wait_durations.count
                               ? segment->wait_durations.items[row->wait]
                               : 0;
            row->duration = ended ? MIN(ended - 1, STORE_MAX_TIME - row->time)
                                  : segment_until(segment) - row->time - row->duration;
            row->value = row->duration;
        }
        if (!row->wait || row->duration > 0)
            rows->items[kept++] = *row;
    }
    rows->count = kept;
}

int segment_read_rows(Segment *segment, const Part *part, Rows *rows) {
    RowContext context = {
        .events = segment->index.events.items,
        .sources = segment->sources.items,
        .source_count = segment->sources.count,
        .tree = segment->has_tree ? &segment->tree : NULL,
        .classes = &segment->classes,
    };
    Cursor payload;
    rows->count = 0;
    int r =
        segment_read_payload(segment, part, &payload) ?: rows_read(&payload, part, &context, rows);
    if (!segment_is_sealed(segment) && part->last == STORE_MAX_TIME)
        resolve_waits(segment, rows);
    return segment_absorb_damage(segment, part->offset, r);
}

int segment_read_lives(Segment *segment, const Part *part, StoredLives *lives) {
    Cursor payload;
    lives->count = 0;
    int r = segment_read_payload(segment, part, &payload)
                ?: layout_read(&life_layout, &payload, &segment->texts, lives);
    ARRAY_FOREACH(life, lives) {
        life->cpu_time = (nsec_t)((uint64_t)life->cpu_time * (part->scale ?: 1));
        life->peak_memory *= part->scale ?: 1;
        life->ending = MIN(life->ending, (uint32_t)ENDING_UNKNOWN);
        if (life->host >= segment->index.hosts.count || life->process == 0 ||
            life->process > segment->processes.count || life->cgroup > segment->cgroups.count)
            r = -EBADMSG;
    }
    if (r < 0)
        lives->count = 0;
    return segment_absorb_damage(segment, part->offset, r);
}

int segment_read_function_totals(Segment *segment, const Part *part, FunctionTotals *totals) {
    Cursor payload;
    totals->count = 0;
    int r = segment_read_payload(segment, part, &payload)
                ?: layout_read(&function_total_layout, &payload, &segment->texts, totals);
    ARRAY_FOREACH(total, totals) {
        total->total = (total->total + total->self) * part->scale;
        total->self *= part->scale;
        if (total->source >= segment->sources.count || total->frame > segment->frames.count)
            r = -EBADMSG;
    }
    if (r < 0)
        totals->count = 0;
    return segment_absorb_damage(segment, part->offset, r);
}

int segment_verify(Segment *segment, uint64_t *ret_samples) {
    CLEANUP(array_clear) Rows rows = {0};
    CLEANUP(array_clear) StoredLives lives = {0};
    CLEANUP(array_clear) FunctionTotals totals = {0};
    uint64_t samples = 0;
    int r = segment_load_tree(segment);
    for (size_t i = 0; r == 0 && i < segment->index.parts.count; i++) {
        const Part *part = &segment->index.parts.items[i];
        Cursor payload;
        if (part->kind == PART_LIVES) {
            r = segment_read_lives(segment, part, &lives);
        } else if (part->kind == PART_FUNCTION_TOTALS) {
            r = segment_read_function_totals(segment, part, &totals);
        } else if (part->kind >= PART_KIND_COUNT) {
            r = segment_absorb_damage(segment, part->offset,
                                      segment_read_payload(segment, part, &payload));
        } else if (part->kind >= PART_SAMPLES) {
            r = segment_read_rows(segment, part, &rows);
            if (part->kind == PART_SAMPLES ||
                (part->kind == PART_STACK_TOTALS && segment_is_thinned(segment)))
                ARRAY_FOREACH(row, &rows)
                    samples += row->merged ?: 1;
        }
    }
    *ret_samples = samples;
    return r;
}

Sample segment_sample(Segment *segment, uint32_t source) {
    const Source *stored = &segment->sources.items[source];
    return (Sample){
        .event = &segment->index.events.items[stored->event],
        .host = segment->index.hosts.items[stored->host],
        .process = stored->process ? &segment->processes.items[stored->process - 1] : NULL,
        .cgroup = stored->cgroup ? &segment->cgroups.items[stored->cgroup - 1] : NULL,
        .tid = stored->tid,
        .cpu = ID_UNKNOWN,
        .thread = stored->thread,
        .labels = stored->label_count ? &segment->labels.items[stored->first_label] : NULL,
        .label_count = stored->label_count,
    };
}

Life segment_life(Segment *segment, const StoredLife *life) {
    return (Life){
        .host = segment->index.hosts.items[life->host],
        .process = &segment->processes.items[life->process - 1],
        .cgroup = life->cgroup ? &segment->cgroups.items[life->cgroup - 1] : NULL,
        .time = life->time,
        .ending = life->ending,
        .status = life->status,
        .cpu_time = life->cpu_time,
        .peak_memory = life->peak_memory,
        .count = life->count,
    };
}
