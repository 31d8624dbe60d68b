#include "daemon/sources/sources.h"

#include <stdio.h>

#include "base/log.h"

extern const SourceOps wait_source, survey_source, run_source, disk_source, fault_source,
    growth_source, alloc_source, malloc_source, call_source;

static const SourceOps *const all_sources[] = {&wait_source,  &survey_source, &run_source,
                                               &disk_source,  &fault_source,  &growth_source,
                                               &alloc_source, &malloc_source, &call_source};

typedef struct Source {
    const SourceOps *ops;
    void *state;
} Source;

struct Sources {
    SourceConfig config;
    ARRAY(Source) running;
    nsec_t stopped_at;
    Table details;          /* stream -> struct sample_detail, until its sample comes */
    uint64_t unkept_detail; /* the time of the last one that there was no memory for */
};

static void report_problems(const SourceConfig *config) {
    for (int event = 0; event < EVENT_COUNT; event++) {
        const char *problem = programs_problem(config->programs, event);
        if (!problem)
            continue;
        for (int stored = 0; stored < EVENT_COUNT; stored++) {
            char key[32];
            snprintf(key, sizeof(key), "event.%s", event_type(stored)->name);
            if (events_stored(EVENT_BIT(event)) & EVENT_BIT(stored))
                (void)store_writer_note(config->sink.writer, key, problem);
        }
        log_warning("the event '%s' is off: %s", event_type(event)->name, problem);
    }
}

static int start_source(Sources *sources, const SourceOps *ops) {
    void *state = calloc(1, MAX(ops->state_size, (size_t)1));
    if (!state || ARRAY_PUSH(&sources->running, (Source){ops, state}) < 0) {
        free(state);
        return -ENOMEM;
    }
    return ops->init ? ops->init(state, &sources->config) : 0;
}

DEFINE_CLEANUP(Sources *, sources_free)

int sources_new(const SourceConfig *config, Sources **ret) {
    CLEANUP(sources_freep) Sources *sources = malloc(sizeof(*sources));
    if (!sources)
        return -ENOMEM;
    *sources = (Sources){.config = *config, .details = TABLE_OF(uint32_t, struct sample_detail)};
    int r = 0;
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(all_sources); i++)
        if (all_sources[i]->events & programs_events(config->programs))
            r = start_source(sources, all_sources[i]);
    if (r < 0)
        return r;
    report_problems(config);
    *ret = TAKE_PTR(sources);
    return 0;
}

void sources_free(Sources *sources) {
    if (!sources)
        return;
    ARRAY_FOREACH(source, &sources->running) {
        if (source->ops->clear)
            source->ops->clear(source->state);
        free(source->state);
    }
    array_clear(&sources->running);
    table_clear(&sources->details);
    free(sources);
}

bool sources_poll(const Sources *sources) {
    ARRAY_FOREACH(source, &sources->running)
        if (source->ops->polls)
            return true;
    return false;
}

nsec_t sources_due_at(const Sources *sources) {
    nsec_t first = 0;
    ARRAY_FOREACH(source, &sources->running) {
        nsec_t due_at = source->ops->due_at ? source->ops->due_at(source->state) : first;
        first = first ? MIN(first, due_at) : due_at;
    }
    return first;
}

bool sources_have_probed(Sources *sources, uint32_t pid) {
    bool have_all = true;
    ARRAY_FOREACH(source, &sources->running)
        have_all &= !source->ops->has_probed || source->ops->has_probed(source->state, pid);
    return have_all;
}

static void keep_detail(Sources *sources, const struct record_header *record, size_t size) {
    struct sample_detail *detail = table_ensure(&sources->details, &record->stream);
    if (!detail) {
        sources->unkept_detail = record->time;
        return;
    }
    detail->text[0] = '\0';
    memcpy(detail, record, MIN(size, sizeof(*detail)));
}

bool sources_take_record(Sources *sources, const struct record_header *record, size_t size) {
    if (record->type == RECORD_DETAIL) {
        keep_detail(sources, record, size);
        return true;
    }
    ARRAY_FOREACH(source, &sources->running)
        if (source->ops->take_record && source->ops->take_record(source->state, record))
            return true;
    return false;
}

/* Returns NULL, or the tally of the reason why the sample is lost. */
static const char *join_detail(Sources *sources, RawSample *sample) {
    const struct record_header *header = &sample->record.header;
    const struct sample_detail *detail = table_get(&sources->details, &header->stream);
    if (!detail || detail->header.time != header->time)
        return header->time == sources->unkept_detail ? "lost.out_of_memory" : "lost.ring_full";
    sample->detail = malloc(sizeof(*detail));
    if (!sample->detail)
        return "lost.out_of_memory";
    *sample->detail = *detail;
    return NULL;
}

/* NULL for cpu. */
static const Source *source_of(const Sources *sources, enum event_id event) {
    ARRAY_FOREACH(source, &sources->running)
        if (source->ops->events & EVENT_BIT(event))
            return source;
    return NULL;
}

void sources_add_sample(Sources *sources, RawSample *sample) {
    const Source *source = source_of(sources, sample->record.event);
    const char *loss = source ? join_detail(sources, sample) : NULL;
    sample->store = source ? source->ops->store : NULL;
    sample->source = source ? source->state : NULL;
    if (loss) {
        (void)store_writer_tally(sources->config.sink.writer, loss, 1);
        raw_sample_free(sample);
    } else if (source && source->ops->hold) {
        source->ops->hold(source->state, sample);
    } else {
        pipeline_add(sources->config.pipeline, sample);
    }
}

void sources_before_drain(Sources *sources) {
    ARRAY_FOREACH(source, &sources->running)
        if (source->ops->before_drain && !sources->stopped_at)
            source->ops->before_drain(source->state);
}

void sources_after_drain(Sources *sources) {
    ARRAY_FOREACH(source, &sources->running)
        if (source->ops->after_drain)
            source->ops->after_drain(source->state, sources->stopped_at);
}

void sources_advance(Sources *sources) {
    ARRAY_FOREACH(source, &sources->running)
        if (source->ops->advance && !sources->stopped_at)
            source->ops->advance(source->state);
}

void sources_stop(Sources *sources) {
    ARRAY_FOREACH(source, &sources->running)
        if (source->ops->stop)
            source->ops->stop(source->state);
    sources->stopped_at = clock_now(CLOCK_MONOTONIC);
}

void sources_finish(Sources *sources) {
    ARRAY_FOREACH(source, &sources->running)
        if (source->ops->finish)
            source->ops->finish(source->state);
}
