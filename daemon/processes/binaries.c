/* A Binary is known by its file's stamp, and never by its build ID, which anyone can forge.
 *
 * - The indexer's answer carries the Binary's address. So a Binary is not removed while the indexer
 *   works on its names or its lines, even if nothing maps it any more.
 * - An index of names is set once and stays until the Binary goes, so jobs read it without a lock.
 * - Frames point into the indexes and are cached elsewhere under `version`. Whatever frees them, as
 *   the arrival of lines does, gives the Binary a new version.
 * - A failure that may pass, such as a lack of time or room, is tried again after a pause. Any
 *   other holds for as long as the Binary is kept. */
#include "daemon/processes/binaries.h"

#include "base/units.h"

/* Unused binaries are kept, since the tools that a host runs come back again and again. */
enum {
    MAX_UNUSED_BINARIES = 256,
    MAX_FRAMES = 1 << 15
};

/* A small crafted file can make a huge index, and an open one holds its memory or its disk space
 * even when the cache has dropped it. So all are charged to one budget, of which a new one may take
 * half of what is left: small ones still fit after any number of large ones. */
#define INDEX_BUDGET (4 * GIB)
#define INDEX_BUDGET_WITH_UNUSED (INDEX_BUDGET / 4)
#define MEMORY_CHARGE_FACTOR 8

#define FIRST_RETRY_PAUSE (10 * NSEC_PER_SEC)
#define MAX_PAUSE_DOUBLINGS 8
/* A worker may have died of the host's lack of memory, or of the file. With the pauses, this many
 * attempts take over 20 minutes. */
#define MAX_WORKER_DEATHS 8

/* Lines that are on their way, which leaves most of the indexer's queue to names. */
#define MAX_LINES_REQUESTS 32
#define LARGE_LINES_SIZE (16 * MIB)
/* A cookie is a Binary's address, with this for its lines. */
#define COOKIE_OF_LINES 1

struct Binaries {
    bool with_lines, downloads_lines;
    size_t lines_requests;
    Indexer *indexer;
    Table by_stamp; /* FileStamp -> Binary * */
    uint64_t releases, last_version;
    size_t frames;
    uint64_t charged;
};

static Binary *binary_at(const Binaries *binaries, size_t index) {
    return *(Binary **)table_value(&binaries->by_stamp, index);
}

static void forget_frames(Binaries *binaries, Binary *binary) {
    binaries->frames -= binary_frames_count(&binary->frames);
    binary->version = ++binaries->last_version;
    binary_frames_clear(&binary->frames);
}

static uint64_t charge_of(const Index *index) {
    return index ? index_size(index) * (index_is_in_memory(index) ? MEMORY_CHARGE_FACTOR : 1) : 0;
}

static void remove_binary(Binaries *binaries, size_t index) {
    Binary *binary = binary_at(binaries, index);
    forget_frames(binaries, binary);
    binaries->charged -= charge_of(binary->index) + charge_of(binary->lines.index);
    index_free(binary->index);
    index_free(binary->lines.index);
    free(binary->module);
    free(binary);
    table_remove_at(&binaries->by_stamp, index);
}

int binaries_new(const IndexerConfig *config, bool with_lines, Binaries **ret, Error *error) {
    CLEANUP(indexer_freep) Indexer *indexer = NULL;
    int r = indexer_new(config, &indexer, error);
    if (r < 0)
        return r;
    Binaries *binaries = malloc(sizeof(*binaries));
    if (!binaries)
        return error_out_of_memory(error);
    *binaries = (Binaries){with_lines, config->downloads_lines, .indexer = TAKE_PTR(indexer),
                           .by_stamp = TABLE_OF(FileStamp, Binary *)};
    *ret = binaries;
    return 0;
}

void binaries_free(Binaries *binaries) {
    if (!binaries)
        return;
    indexer_free(binaries->indexer);
    while (binaries->by_stamp.count > 0)
        remove_binary(binaries, binaries->by_stamp.count - 1);
    table_clear(&binaries->by_stamp);
    free(binaries);
}

int binaries_fd(const Binaries *binaries) {
    return indexer_fd(binaries->indexer);
}

static bool may_pass(int error) {
    return error == -ETIMEDOUT || error == -ENOSPC || error == -EAGAIN || error == -EMFILE ||
           error == -ENFILE || error == -ENOMEM || error == -ENOBUFS || error == -EIO ||
           error == -ECHILD;
}

bool binary_may_recover(const Binary *binary) {
    return may_pass(binary->error);
}

bool binary_retry_is_due(const Binary *binary) {
    return binary_may_recover(binary) && !binary->is_indexing &&
           clock_now(CLOCK_MONOTONIC) >= binary->retry_at;
}

static void begin_pause(Binary *binary) {
    binary->retry_at = clock_now(CLOCK_MONOTONIC) + (FIRST_RETRY_PAUSE << binary->retries);
}

void binary_claim_retry(Binary *binary) {
    binary->retries += binary->retries < MAX_PAUSE_DOUBLINGS;
    begin_pause(binary);
}

/* A parser of lines that dies has most likely met its limits. It gets the higher ones once. */
static void take_lines(Binaries *binaries, Binary *binary, IndexResult result) {
    BinaryLines *lines = &binary->lines;
    bool met_limits = result.error == -ECHILD || result.error == -EFBIG;
    bool may_recover =
        met_limits ? !lines->is_large : result.error == -ENOENT || may_pass(result.error);
    binaries->lines_requests--;
    lines->index = result.index;
    lines->state = result.index ? LINES_READY : may_recover ? LINES_UNASKED : LINES_FAILED;
    if (met_limits) {
        lines->is_large = true;
        lines->attempts = 0;
    }
    if (result.index)
        forget_frames(binaries, binary);
}

static bool may_have_lines(const Binaries *binaries, const Index *index) {
    return index && binaries->with_lines &&
           (index_lines_size(index) > 0 || (binaries->downloads_lines && index_build_id(index)));
}

static void take_result(Binaries *binaries, IndexResult result) {
    Binary *binary = (Binary *)(uintptr_t)(result.cookie & ~(uint64_t)COOKIE_OF_LINES);
    uint64_t budget = result.cookie & COOKIE_OF_LINES ? INDEX_BUDGET / 2 : INDEX_BUDGET;
    if (charge_of(result.index) > (budget - MIN(binaries->charged, budget)) / 2) {
        index_free(TAKE_PTR(result.index));
        result.error = -ENOSPC;
    }
    binaries->charged += charge_of(result.index);
    if (result.cookie & COOKIE_OF_LINES) {
        take_lines(binaries, binary, result);
        return;
    }
    if (result.error == -ECHILD && ++binary->worker_deaths == MAX_WORKER_DEATHS)
        result.error = -ENOEXEC;
    binary->index = result.index;
    binary->lines.state = may_have_lines(binaries, result.index) ? LINES_UNASKED : LINES_ABSENT;
    binary->error = result.error;
    binary->settled = true;
    binary->is_indexing = false;
    begin_pause(binary);
}

int binaries_receive(Binaries *binaries) {
    IndexResult result;
    int settled = 0, r;
    for (; (r = indexer_receive(binaries->indexer, &result)) > 0; settled++)
        take_result(binaries, result);
    return r < 0 ? r : settled;
}

static int start_indexing(Binaries *binaries, Binary *binary, IndexRequest request) {
    request.cookie = (uintptr_t)binary;
    int r = indexer_submit(binaries->indexer, &request);
    binary->is_indexing = r >= 0;
    return r;
}

void binaries_retry(Binaries *binaries, IndexRequest request) {
    Binary **known = table_get(&binaries->by_stamp, &request.stamp);
    if (known && binary_may_recover(*known) && !(*known)->is_indexing)
        (void)start_indexing(binaries, *known, request);
}

bool binaries_claim_lines(Binaries *binaries, Binary *binary) {
    BinaryLines *lines = &binary->lines;
    if (lines->state != LINES_UNASKED || binaries->lines_requests == MAX_LINES_REQUESTS)
        return false;
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    if (lines->attempts > 0 && now - lines->asked_at < FIRST_RETRY_PAUSE << (lines->attempts - 1))
        return false;
    lines->state = LINES_OPENING;
    lines->attempts = MIN(lines->attempts + 1, MAX_PAUSE_DOUBLINGS + 1);
    lines->asked_at = now;
    lines->is_large |= index_lines_size(binary->index) > LARGE_LINES_SIZE;
    binaries->lines_requests++;
    return true;
}

void binaries_request_lines(Binaries *binaries, Binary *binary, IndexRequest request) {
    request.cookie = (uintptr_t)binary | COOKIE_OF_LINES;
    request.depth = INDEX_LINES;
    request.is_large = binary->lines.is_large;
    int r = request.file_fd < 0 ? -ENOENT : indexer_submit(binaries->indexer, &request);
    binary->lines.state = LINES_INDEXING;
    if (r < 0)
        take_lines(binaries, binary, (IndexResult){.error = r});
}

bool binaries_await_lines(const Binaries *binaries) {
    return binaries->lines_requests > 0;
}

static int add_binary(Binaries *binaries, IndexRequest request, const char *module) {
    CLEANUP(freep) Binary *binary = calloc(1, sizeof(*binary));
    CLEANUP(freep) char *name = strdup(module);
    Binary **entry = binary && name ? table_ensure(&binaries->by_stamp, &request.stamp) : NULL;
    if (!entry)
        return -ENOMEM;

    int r = start_indexing(binaries, binary, request);
    if (r < 0) {
        table_remove(&binaries->by_stamp, &request.stamp);
        return r;
    }
    binary->module = TAKE_PTR(name);
    binary->version = ++binaries->last_version;
    binary->built_at = MIN(MAX(request.stamp.modified / NSEC_PER_SEC, 0), UINT32_MAX);
    binary->frames = binary_frames_of_none();
    *entry = TAKE_PTR(binary);
    return 0;
}

bool binaries_have(const Binaries *binaries, const FileStamp *stamp) {
    Binary **known = table_get(&binaries->by_stamp, stamp);
    return known && !binary_may_recover(*known);
}

static int acquire_known(Binaries *binaries, const FileStamp *stamp, Binary **ret) {
    Binary **known = table_get(&binaries->by_stamp, stamp);
    if (!known)
        return -ENOENT;
    (*known)->references++;
    *ret = *known;
    return 0;
}

int binaries_acquire(Binaries *binaries, IndexRequest request, const char *module, Binary **ret) {
    if (acquire_known(binaries, &request.stamp, ret) >= 0)
        return 0;
    int r = add_binary(binaries, request, module);
    return r < 0 ? r : acquire_known(binaries, &request.stamp, ret);
}

void binaries_release(Binaries *binaries, Binary *binary) {
    if (!binary)
        return;
    binary->references--;
    binary->last_release = ++binaries->releases;
}

StackEntry binary_frame(Binaries *binaries, Binary *binary, uint64_t address) {
    FrameSource source = {binary->index, binary->lines.index, binary->module, binary->built_at};
    size_t known = binary_frames_count(&binary->frames);
    StackEntry found = binary_frames_find(&binary->frames, &source, address);
    binaries->frames += binary_frames_count(&binary->frames) - known;
    return found;
}

static bool is_unused(const Binary *binary) {
    return binary->references == 0 && !binary->is_indexing && binary->lines.state != LINES_INDEXING;
}

static void remove_unused(Binaries *binaries) {
    size_t unused = 0;
    for (size_t i = 0; i < binaries->by_stamp.count; i++)
        unused += is_unused(binary_at(binaries, i));

    for (; unused > (binaries->charged > INDEX_BUDGET_WITH_UNUSED ? 0 : MAX_UNUSED_BINARIES);
         unused--) {
        size_t oldest = 0;
        uint64_t oldest_release = UINT64_MAX;
        for (size_t i = 0; i < binaries->by_stamp.count; i++) {
            const Binary *binary = binary_at(binaries, i);
            if (is_unused(binary) && binary->last_release < oldest_release) {
                oldest = i;
                oldest_release = binary->last_release;
            }
        }
        remove_binary(binaries, oldest);
    }
}

size_t binaries_frame_memory(const Binaries *binaries) {
    return binaries->frames * (sizeof(Frame) + TABLE_ENTRY_OVERHEAD);
}

void binaries_forget_frames(Binaries *binaries) {
    for (size_t i = 0; i < binaries->by_stamp.count; i++)
        forget_frames(binaries, binary_at(binaries, i));
}

void binaries_trim(Binaries *binaries) {
    remove_unused(binaries);
    if (binaries->frames > MAX_FRAMES)
        binaries_forget_frames(binaries);
}

void binaries_release_pages(Binaries *binaries) {
    for (size_t i = 0; i < binaries->by_stamp.count; i++) {
        const Binary *binary = binary_at(binaries, i);
        if (binary->index)
            index_release_pages(binary->index);
        if (binary->lines.index)
            index_release_pages(binary->lines.index);
    }
}
