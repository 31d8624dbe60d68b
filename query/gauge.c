#include "query/gauge.h"

GaugeOwner gauge_owner(CoverageBuilder *builder, Segment *segment, uint32_t source) {
    Sample sample = segment_sample(segment, source);
    const char *cgroup = sample.cgroup && !sample.process ? sample.cgroup->path : NULL;
    return (GaugeOwner){
        .event = coverage_builder_string(builder, sample.event->name),
        .host = coverage_builder_string(builder, sample.host),
        .cgroup = coverage_builder_string(builder, cgroup),
        .pid = sample.process ? sample.process->pid : ID_UNKNOWN,
        .start_time = sample.process ? sample.process->start_time : 0,
    };
}

static bool is_selected_gauge(const Scan *scan, uint32_t event) {
    return scan->takes_event.bytes.items[event] && scan_event(scan, event)->shape == SHAPE_GAUGE;
}

static bool has_selected_gauge(const Scan *scan) {
    for (size_t i = 0; i < scan->segment->index.events.count; i++)
        if (is_selected_gauge(scan, i))
            return true;
    return false;
}

static int note_part(Scan *scan, Scan *preview, const Part *part) {
    int r = segment_read_rows(preview->segment, part, &preview->rows);
    ARRAY_FOREACH(row, &preview->rows) {
        if (!is_selected_gauge(preview, row->event) ||
            !scan_overlaps(scan, row->time, row->time + 1))
            continue;
        GaugeOwner owner = gauge_owner(&scan->builder, preview->segment, row->source);
        nsec_t *latest = table_ensure(&scan->latest_readings, &owner);
        if (!latest)
            return -ENOMEM;
        *latest = MAX(*latest, row->time);
    }
    return r;
}

static int note_segment(Scan *preview, void *scan) {
    int r = scan_select_events(preview);
    if (r <= 0 || !has_selected_gauge(preview))
        return MIN(r, 0);
    r = segment_load_sources(preview->segment);
    ARRAY_FOREACH(part, &preview->segment->index.parts)
        if (r == 0 && part->kind == PART_SAMPLES &&
            scan_overlaps(preview, part->first, part->last) &&
            (part->event == PART_ANY_EVENT || is_selected_gauge(preview, part->event)))
            r = note_part(scan, preview, part);
    return r;
}

int gauge_find_latest_readings(Scan *scan) {
    if (scan->has_latest_readings || !has_selected_gauge(scan))
        return 0;
    scan->has_latest_readings = true;
    CLEANUP(scan_clear) Scan preview = {0};
    return scan_preview(scan, &preview, note_segment, scan);
}

bool gauge_is_latest_reading(Scan *scan, const Row *row) {
    GaugeOwner owner = gauge_owner(&scan->builder, scan->segment, row->source);
    const nsec_t *latest = table_get(&scan->latest_readings, &owner);
    return latest && *latest == row->time;
}
