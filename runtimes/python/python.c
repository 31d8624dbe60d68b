/* CPython as a runtime. BPF captures and names its frames, so an instance is needed only for the
 * names of threads, and to capture a thread that was already waiting. */
#include "base/units.h"
#include "runtimes/python/frame_name.h"
#include "runtimes/python/inspect.h"
#include "runtimes/python/locks.h"
#include "runtimes/python/threads.h"
#include "runtimes/remote_capture.h"

#define MEMORY_LIMIT (256 * KIB)

typedef struct PythonInstance {
    Instance instance;
    Python python;
    Remote remote;
    PythonThreads threads;
} PythonInstance;

static bool has_file_name(const char *module) {
    return startswith(module, "python3") || startswith(module, "libpython3");
}

static void title(Cursor facts, Buffer *out) {
    uint64_t version = cursor_u64(&facts);
    buffer_append_text(out, "CPython");
    if (version)
        buffer_printf(out, " %u.%u", (uint8_t)(version >> 24), (uint8_t)(version >> 16));
}

static int lay_out(const RuntimeFile *file, CaptureLayout *ret, Error *error) {
    Python python;
    int r = python_lay_out(file->facts, file->bias, &python, error);
    if (r >= 0)
        memcpy(ret->words, &python.layout, sizeof(python.layout));
    return r;
}

static int attach(const RuntimeTarget *target, const RuntimeFile *file, Instance **ret,
                  Error *error) {
    CLEANUP(freep) PythonInstance *self = calloc(1, sizeof(*self));
    if (!self)
        return error_out_of_memory(error);
    int r = python_lay_out(file->facts, file->bias, &self->python, error);
    if (r < 0)
        return r;
    self->remote.fd = target->memory_fd;
    self->instance = (Instance){&self->remote, &self->python.layout, sizeof(self->python.layout)};
    self->threads = python_threads_of(&self->python, &self->remote, target->inner_thread_id);
    *ret = &TAKE_PTR(self)->instance;
    return 0;
}

static size_t memory(const Instance *instance) {
    return ((const PythonInstance *)instance)->threads.memory;
}

static void forget(Instance *instance) {
    python_threads_clear(&((PythonInstance *)instance)->threads);
}

static void detach(Instance *instance) {
    forget(instance);
    free(instance);
}

static void refresh(Instance *instance, const RuntimeBatch *batch) {
    if (memory(instance) > MEMORY_LIMIT)
        forget(instance);
    instance->memory->allowance = batch->sample_count * REMOTE_CAPTURE_ALLOWANCE;
}

static const char *thread_name(Instance *instance, const ThreadQuery *query) {
    return python_threads_name(&((PythonInstance *)instance)->threads, query);
}

static const char *const idle_functions[] = {
    "Queue.get (queue.py)",       "get (queue.py)",           "Thread.join (",
    "join (threading.py)",        "_shutdown (threading.py)", "socket.accept (",
    "accept (socket.py)",         "SyncWorker.wait (",        "Arbiter.sleep (",
    "_PollLikeSelector.select (", "select (selectors.py)",    NULL};
/* A pool of connections is a queue too. */
static const char *const busy_functions[] = {"QueuePool._do_get (",
                                             "_do_get (",
                                             "HTTPConnectionPool._get_conn (",
                                             "_get_conn (",
                                             "Popen.communicate (",
                                             "communicate (subprocess.py)",
                                             "Popen.wait (",
                                             "wait (subprocess.py)",
                                             NULL};

const RuntimeOps python_ops = {
    .name = "python",
    .consequence = "Python functions have no names",
    .has_file_name = has_file_name,
    .inspect = python_inspect,
    .title = title,
    .spelling = python_spell_symbol,
    .takes_lock = python_takes_lock,
    .origin = python_origin,
    .idle_functions = idle_functions,
    .busy_functions = busy_functions,
    .captured_kind = FRAME_PYTHON,
    .coroutine_marker = "[greenlet]",
    .lay_out = lay_out,
    .describe = python_describe,
    .attach = attach,
    .refresh = refresh,
    .thread_name = thread_name,
    .memory = memory,
    .forget = forget,
    .detach = detach,
};
