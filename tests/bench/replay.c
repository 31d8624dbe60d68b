/* Makes a large store of a real recording, for bench_query.py.
 *
 * usage: replay RECORDING STORE SAMPLES
 *
 * The recording is played again and again at the pace of 16 busy CPUs. In each pass it is another
 * program, whose stacks start in a frame of their own, so new stacks come at the recording's own
 * rate for ever and no pass finds the tree of an earlier one. */
#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/units.h"
#include "query/stream.h"
#include "store/writer.h"

#define START ((nsec_t)1700000000 * NSEC_PER_SEC)
#define PERIOD (NSEC_PER_SEC / 49)
#define CPUS 16

typedef struct Replay {
    StoreWriter *writer;
    uint64_t done, wanted;
    nsec_t flushed;
    Frame root;
    Frame *stack[STORE_MAX_DEPTH + 1];
} Replay;

static int replay_sample(void *context, const Sample *original) {
    static const EventType cpu = {"cpu", "nanoseconds", SHAPE_POINT, PERIOD};
    Replay *replay = context;
    if (replay->done == replay->wanted)
        return 0;
    Sample sample = *original;
    sample.event = &cpu;
    sample.value = PERIOD;
    sample.cpu = replay->done % CPUS;
    sample.time = START + (nsec_t)(replay->done++ / CPUS) * PERIOD;
    replay->stack[0] = &replay->root;
    memcpy(replay->stack + 1, sample.stack, sample.depth++ * sizeof(Frame *));
    sample.stack = replay->stack;

    int r = store_writer_add(replay->writer, &sample);
    if (r == 0 &&
        (sample.time - replay->flushed >= STORE_FLUSH_INTERVAL || replay->done == replay->wanted)) {
        r = store_writer_flush(replay->writer, replay->flushed, sample.time, NULL);
        replay->flushed = sample.time;
    }
    return r;
}

static int replay_all(Replay *replay, const char *recording, Error *error) {
    for (uint64_t pass = 0; replay->done < replay->wanted; pass++) {
        char name[32];
        uint64_t before = replay->done;
        (void)snprintf(name, sizeof(name), "pass_%" PRIu64, pass);
        replay->root = (Frame){.name = name};
        int r = query_samples(&(Query){&recording, 1, &SELECTION_ALL}, replay_sample, replay, NULL,
                              error);
        if (r < 0 || replay->done == before)
            return r ?: error_set(error, -ENODATA, "%s has no cpu samples", recording);
    }
    return store_writer_finish(replay->writer, error);
}

int main(int argc, char **argv) {
    static Replay replay = {.flushed = START};
    Error error = {"usage: replay RECORDING STORE SAMPLES"};
    int r = argc == 4 ? parse_unsigned(argv[3], UINT64_MAX, &replay.wanted) : -EINVAL;
    if (r == 0)
        r = store_writer_open(argv[2], &(StoreLimits){.max_size = 1024 * GIB}, &replay.writer,
                              &error);
    if (r == 0)
        r = replay_all(&replay, argv[1], &error);
    store_writer_free(replay.writer);
    if (r < 0)
        log_error("%s", error.message);
    return r < 0;
}
