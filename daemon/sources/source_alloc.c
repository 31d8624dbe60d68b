/* Allocation on a Java heap, by uprobes in each JVM in scope. */
#include "daemon/sources/probes.h"
#include "runtimes/hotspot/libjvm.h"

/* A trap costs its thread about 2 µs. A JVM with tiny TLABs, or none, is left alone for a while. */
#define MAX_TRAPS_PER_SECOND 100000

static const Mapping *find_libjvm(const AddressSpace *space) {
    return address_space_find_runtime(space, RUNTIME_HOTSPOT);
}

static const char *find_sites(const SourceConfig *config, const MappedFile *file,
                              ProbeSites *sites) {
    const Index *index = mapped_file_index(file);
    Cursor found;
    LibjvmFacts facts =
        runtime_of_index(index, &found) == RUNTIME_HOTSPOT ? libjvm_facts(found) : (LibjvmFacts){0};
    if (!facts.allocation_in_new_tlab || !facts.allocation_outside_tlab)
        return "its libjvm.so has no symbols for AllocTracer; install the JDK's debug symbols";
    int r = ARRAY_PUSH(sites, (ProbeSite){facts.allocation_in_new_tlab, "on_new_tlab"})
                ?: ARRAY_PUSH(sites, (ProbeSite){facts.allocation_outside_tlab, "on_outside_tlab"});
    return r < 0 ? PROBES_OUT_OF_MEMORY : NULL;
}

static const ProbePlan plan = {
    .event = EVENT_ALLOC,
    .only_mapping = find_libjvm,
    .find_sites = find_sites,
    .max_traps_per_second = MAX_TRAPS_PER_SECOND,
    .why_paused = "it takes new TLABs, or allocates outside them, so often that probes would slow "
                  "it; it is tried again every 30 s",
    .pause_tally = "missed.alloc_pauses",
};

static int init(void *state, const SourceConfig *config) {
    *(Probes *)state = probes_of_none(config, &plan);
    return 0;
}

/* So that the leaf is the method that allocates, and not the VM's slow path. */
static void drop_allocator_frames(Sample *sample) {
    for (size_t depth = sample->depth; depth > 0; depth--) {
        FrameKind kind = sample->stack[depth - 1]->kind;
        if (kind != FRAME_NATIVE && kind != FRAME_JAVA_STUB && kind != FRAME_MARKER) {
            sample->depth = depth;
            return;
        }
    }
}

static int store_alloc(const EventSink *sink, const RawSample *raw, Sample sample) {
    const struct sample_detail *detail = raw->detail;
    drop_allocator_frames(&sample);
    Label class = {"class", detail->text[0] ? detail->text : FRAME_NAME_UNKNOWN};
    sample.count = MAX(sample.value / MAX(detail->alloc.object_size, 1), 1);
    return event_sink_add(sink, EVENT_ALLOC, sample, &class, 1);
}

const SourceOps alloc_source = {
    .events = EVENT_BIT(EVENT_ALLOC),
    .polls = true,
    .state_size = sizeof(Probes),
    .init = init,
    .clear = probes_clear,
    .store = store_alloc,
    .advance = probes_advance,
    .stop = probes_stop,
};
