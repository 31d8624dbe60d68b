/* Calls of chosen functions. A sample stands for the calls from its site since the last one. Those
 * after the last are stored with that one's stack, once its process or the recording has ended. */
#include <bpf/bpf.h>

#include "agent/session.h"
#include "daemon/sources/call_targets.h"
#include "daemon/sources/stash.h"

#define SWEEP_INTERVAL NSEC_PER_SEC
#define MAX_STASH_SIZE 1000000

typedef struct CallSite {
    Process *process;
    uint64_t accounted;   /* of BPF's count */
    size_t unstored;      /* samples in the pipeline */
    const char *function; /* once there is a `last` */
    Stashed last;
} CallSite;

typedef struct CallSource {
    Probes probes;
    Table sites; /* by struct call_key */
    Table names;
    Stash stash;
    nsec_t swept_at;
} CallSource;

static const char *find_sites(const SourceConfig *config, const MappedFile *file,
                              ProbeSites *sites) {
    return call_targets_find_sites(config->calls, file->module, mapped_file_index(file), sites);
}

static const ProbePlan plan = {
    .event = EVENT_CALL,
    .find_sites = find_sites,
    .counts_entries = true,
    .late_tally = "missed.first_calls",
};

static int init(void *state, const SourceConfig *config) {
    *(CallSource *)state =
        (CallSource){probes_of_none(config, &plan), TABLE_OF(struct call_key, CallSite),
                     STRING_TABLE(), stash_of_none()};
    return 0;
}

static void clear(void *state) {
    CallSource *source = state;
    probes_clear(&source->probes);
    for (size_t i = 0; i < source->sites.count; i++)
        process_unref(((CallSite *)table_value(&source->sites, i))->process);
    table_clear(&source->sites);
    table_clear(&source->names);
    stash_clear(&source->stash);
}

/* Two threads can read the same count, and the second then stands for nothing. */
static uint64_t account(CallSite *site, uint64_t count) {
    uint64_t news = count - MIN(count, site->accounted);
    site->accounted += news;
    return news;
}

/* Here samples still come in the order in which they were taken. */
static void hold(void *state, RawSample *sample) {
    CallSource *source = state;
    CallSite *site = table_ensure(&source->sites, &sample->detail->call);
    sample->detail->value = site ? account(site, sample->detail->value) : 0;
    if (site) {
        process_ref(sample->process);
        process_unref(site->process);
        site->process = sample->process;
        site->unstored++;
    }
    pipeline_add(source->probes.config->pipeline, sample);
}

/* Leaves the counted function as the innermost frame, and returns its name. */
static const char *end_at_function(Sample *sample, const struct sample_detail *detail) {
    if (!(detail->call.function & CALL_IS_JAVA)) {
        while (sample->depth > 1 && sample->stack[sample->depth - 1]->is_inlined)
            sample->depth--;
        return sample->depth > 0 ? sample->stack[sample->depth - 1]->name : NULL;
    }
    for (; sample->depth > 1; sample->depth--) {
        const Frame *leaf = sample->stack[sample->depth - 1];
        if (!startswith(leaf->module ?: "", AGENT_FILE_NAME) &&
            !streq(leaf->name ?: "", AGENT_HOOK_FRAME))
            break;
    }
    return detail->text;
}

static int add_calls(const EventSink *sink, Sample sample, const char *function) {
    sample.count = sample.value;
    return sample.value
               ? event_sink_add(sink, EVENT_CALL, sample, &(Label){"function", function}, 1)
               : 0;
}

static int store_call(const EventSink *sink, const RawSample *raw, Sample sample) {
    CallSource *source = raw->source;
    const char *function = end_at_function(&sample, raw->detail);
    function = isempty(function) ? FRAME_NAME_UNKNOWN : function;
    CallSite *site = table_get(&source->sites, &raw->detail->call);
    if (!site)
        return 0;
    site->unstored--;
    bool is_latest = !site->function || (sample.time >= site->last.time &&
                                         stash_size(&source->stash) < MAX_STASH_SIZE);
    ssize_t name = is_latest ? table_intern(&source->names, function) : -ENOENT;
    if (name >= 0 && stash_put(&source->stash, &sample, &site->last) >= 0)
        site->function = table_key(&source->names, name);
    return add_calls(sink, sample, function);
}

static int counts_fd(const CallSource *source) {
    return programs_map_fd(source->probes.config->programs, "call_counts");
}

static void settle(CallSource *source, struct call_key key) {
    const EventSink *sink = &source->probes.config->sink;
    uint64_t count = 0;
    (void)bpf_map_lookup_elem(counts_fd(source), &key, &count);
    (void)bpf_map_delete_elem(counts_fd(source), &key);
    CallSite *site = table_get(&source->sites, &key);
    count = site ? account(site, count) : count;
    if (site && site->function) {
        site->last.value = count;
        (void)add_calls(sink, stash_get(&source->stash, &site->last), site->function);
    } else if (count > 0) {
        (void)store_writer_tally(sink->writer, "missed.calls", count);
    }
    if (site)
        process_unref(site->process);
    table_remove(&source->sites, &key);
}

static void advance(void *state) {
    CallSource *source = state;
    probes_advance(&source->probes);
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    if (now - source->swept_at < SWEEP_INTERVAL)
        return;
    source->swept_at = now;
    for (size_t i = source->sites.count; i-- > 0;) {
        const CallSite *site = table_value(&source->sites, i);
        nsec_t end = site->process->was_replaced ? 0 : site->process->end_time;
        if (end && now - end > SWEEP_INTERVAL && site->unstored == 0)
            settle(source, *(const struct call_key *)table_key(&source->sites, i));
    }
}

static void finish(void *state) {
    struct call_key key;
    for (int i = 0; i < CALL_MAX_SITES && bpf_map_get_next_key(counts_fd(state), NULL, &key) == 0;
         i++)
        settle(state, key);
}

const SourceOps call_source = {
    .events = EVENT_BIT(EVENT_CALL),
    .polls = true,
    .state_size = sizeof(CallSource),
    .init = init,
    .clear = clear,
    .hold = hold,
    .store = store_call,
    .advance = advance,
    .stop = probes_stop,
    .finish = finish,
    .has_probed = probes_cover,
};
