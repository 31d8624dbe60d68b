/* HotSpot as a runtime: it lays out one JVM for the walk, and names what the walk found there.
 *
 * - The JVM keeps running, and may have put other code at a word's address by the time that it is
 *   named. So a word has a detail, a compile id or a fingerprint of the method's names, and gets a
 *   name only if that still matches. A detail that cannot be trusted is set to 0.
 * - The layout is not final until the JVM has set itself up. Until then BPF does not get it, and
 *   the daemon finishes every walk.
 * - A batch's samples point to the cached frames, so names are dropped only between batches. Within
 *   one, memory is bounded by reading no more. */
#include "base/units.h"
#include "runtimes/hotspot/compiled_code.h"
#include "runtimes/hotspot/java_name.h"
#include "runtimes/hotspot/java_threads.h"
#include "runtimes/hotspot/libjvm.h"
#include "runtimes/hotspot/locks.h"
#include "runtimes/hotspot/origin.h"
#include "runtimes/hotspot/stubs.h"
#include "runtimes/hotspot/walk_state.h"
#include "runtimes/jruby/survey.h"
#include "store/writer.h"

/* Past the first limit names are dropped between batches. Past the second no more are read. */
#define MEMORY_LIMIT (8 * MIB)
#define MEMORY_LIMIT_IN_BATCH (2 * MEMORY_LIMIT)
#define FLAGS_ALLOWANCE (32 * MIB)
#define UNLOADING_MIN_TIME (10 * NSEC_PER_MSEC)

/* The frame on a carrier thread's stack above which a virtual thread's begin. */
#define CONTINUATION_ENTRY "jdk.internal.vm.Continuation.enterSpecial"

typedef struct Jvm {
    Instance instance;
    Vm *vm;
    Methods methods;
    CompiledCode code;
    Stubs stubs;
    JavaThreads threads;
    JrubySurvey jruby;
    ChunkVariables chunks;
    Frame fixed[HOTSPOT_STUB_COUNT];
    bool met_compiled_code;
} Jvm;

static bool has_file_name(const char *module) {
    return streq(module, JVM_LIBRARY);
}

static int attach(const RuntimeTarget *target, const RuntimeFile *file, Instance **ret,
                  Error *error) {
    VmLibrary tables;
    CLEANUP(vm_freep) Vm *vm = NULL;
    int r = libjvm_locate_tables(file, &tables, error);
    if (r >= 0)
        r = vm_open(target->memory_fd, &tables, &vm, error);
    if (r < 0)
        return r;
    Jvm *jvm = malloc(sizeof(*jvm));
    if (!jvm)
        return error_out_of_memory(error);
    *jvm = (Jvm){
        .instance = {&vm->remote, &vm->layout, sizeof(vm->layout)},
        .chunks = libjvm_locate_chunks(file),
        .methods = methods_of(vm),
        .stubs = stubs_of(vm),
        .threads = java_threads_of(vm, target->inner_thread_id),
        .fixed[HOTSPOT_STUB_INTERPRETER] = {.name = "Interpreter", .kind = FRAME_JAVA_STUB},
        .fixed[HOTSPOT_STUB_CALL] = {.name = "call_stub", .kind = FRAME_JAVA_STUB},
        .fixed[HOTSPOT_STUB_VIRTUAL_THREAD] = {.name = "[virtual thread]", .kind = FRAME_MARKER},
    };
    jvm->code = compiled_code_of(&jvm->methods);
    jvm->vm = TAKE_PTR(vm);
    *ret = &jvm->instance;
    return 0;
}

static size_t memory(const Instance *instance) {
    const Jvm *jvm = (const Jvm *)instance;
    return jvm->methods.memory + jvm->code.memory + jvm->stubs.memory + jvm->threads.memory;
}

static void forget(Instance *instance) {
    Jvm *jvm = (Jvm *)instance;
    compiled_code_clear(&jvm->code);
    methods_clear(&jvm->methods);
    stubs_clear(&jvm->stubs);
    java_threads_clear(&jvm->threads);
}

static void detach(Instance *instance) {
    forget(instance);
    vm_free(((Jvm *)instance)->vm);
    free(instance);
}

/* JRuby shows when a method of its interpreter is first named. */
static void attend_to_jruby(Jvm *jvm) {
    uint64_t loop_class = jvm->methods.ruby_loop_class;
    jvm->methods.ruby_loop_class = 0;
    if (loop_class)
        jruby_survey_begin(&jvm->jruby, jvm->vm, loop_class, &jvm->instance);
}

/* The flags are many, so a JVM's are read once, and not at the expense of its names. */
static void learn_precision(Jvm *jvm) {
    Remote *remote = &jvm->vm->remote;
    uint64_t allowance = remote->allowance;
    bool is_exact = false;
    remote->allowance = FLAGS_ALLOWANCE;
    remote_begin(remote);
    (void)vm_read_flags(jvm->vm, &(VmFlag){"DebugNonSafepoints", &is_exact}, 1);
    remote->allowance = allowance;
    jvm->instance.batch_tally = is_exact ? TALLY_INLINING_EXACT : TALLY_INLINING_APPROXIMATE;
}

static void refresh(Instance *instance, const RuntimeBatch *batch) {
    Jvm *jvm = (Jvm *)instance;
    if (memory(instance) > MEMORY_LIMIT || methods_are_mostly_gone(&jvm->methods) ||
        (jvm->jruby.has_postponed && !batch->has_ended))
        forget(instance);
    jvm->jruby.has_postponed = false;
    vm_refresh(jvm->vm, batch->sample_count);
    if (jvm->vm->settled && !instance->layout_is_final)
        stack_chunks_lay_out(jvm->vm, &jvm->chunks);
    instance->layout_is_final = jvm->vm->settled;
    if (!batch->has_ended && jvm->met_compiled_code && !instance->batch_tally)
        learn_precision(jvm);
    if (!batch->has_ended)
        jruby_survey_retry(&jvm->jruby, instance);
}

/* A walk in the daemon takes compile ids and fingerprints late. Code is unloaded only after a
 * collection has found it unused, so they hold if there was none, or no time for all that. */
static void check_late_walk(Instance *instance, __u64 *words, size_t count, uint64_t stamp,
                            nsec_t age) {
    Vm *vm = ((Jvm *)instance)->vm;
    if (!stamp || age < UNLOADING_MIN_TIME)
        return;
    remote_begin(&vm->remote);
    if (remote_uint(&vm->remote, vm->layout.collection_count, sizeof(uint32_t)) + 1 == stamp)
        return;
    for (size_t i = 0; i + 1 < count; i++)
        if (word_type(words[i]) == WORD_JAVA_COMPILED ||
            word_type(words[i]) == WORD_JAVA_INTERPRETED)
            words[i + 1] = word_of(WORD_DETAIL, 0);
}

static int resolve_compiled(Jvm *jvm, const RawFrame *raw, FrameList *frames) {
    StackEntry found[COMPILED_CODE_MAX_DEPTH];
    CompiledPlace place = {raw->value, raw->detail >> HOTSPOT_OFFSET_BITS,
                           raw->detail & HOTSPOT_OFFSET_MASK};
    size_t count = compiled_code_frames(&jvm->code, place, found);
    jvm->met_compiled_code = true;

    /* A virtual thread moves between carriers, whose frames are none of its callers. */
    if (count == 1 && streq(found[0].frame->name, CONTINUATION_ENTRY))
        return frame_list_add(frames, &jvm->fixed[HOTSPOT_STUB_VIRTUAL_THREAD], 0)
                   ?: RESOLVED_OUTERMOST;
    int r = 0;
    for (size_t i = 0; r >= 0 && i < count; i++)
        r = ARRAY_PUSH(frames, found[i]);
    return r;
}

static int resolve_word(Jvm *jvm, const RawFrame *raw, FrameList *frames) {
    if (raw->type == WORD_JAVA_COMPILED)
        return resolve_compiled(jvm, raw, frames);
    if (raw->type == WORD_JAVA_INTERPRETED) {
        MethodFrame method =
            methods_frame(&jvm->methods, raw->value, raw->detail, FRAME_JAVA_INTERPRETED);
        return frame_list_add(frames, method.frame,
                              method_line_at_address(method.lines, raw->second_detail));
    }
    return frame_list_add(frames,
                          raw->value < HOTSPOT_STUB_COUNT
                              ? &jvm->fixed[raw->value]
                              : stubs_frame(&jvm->stubs, raw->value, raw->detail),
                          0);
}

static int resolve(Instance *instance, const RawFrame *raw, FrameList *frames) {
    Jvm *jvm = (Jvm *)instance;
    if (memory(instance) > MEMORY_LIMIT_IN_BATCH)
        jvm->vm->remote.allowance = 0;
    int r = resolve_word(jvm, raw, frames);
    attend_to_jruby(jvm);
    return r;
}

static const char *thread_name(Instance *instance, const ThreadQuery *query) {
    return java_threads_name(&((Jvm *)instance)->threads, query);
}

static int class_name(Instance *instance, uint64_t class_address, Buffer *out) {
    return vm_append_class_name(((Jvm *)instance)->vm, class_address, out);
}

static const char *const idle_functions[] = {
    "java.util.concurrent.ThreadPoolExecutor.getTask",
    "java.util.concurrent.ForkJoinPool.awaitWork",
    "java.util.concurrent.ArrayBlockingQueue.take",
    "java.util.concurrent.LinkedBlockingQueue.take",
    "java.util.concurrent.LinkedBlockingDeque.take",
    "java.util.concurrent.LinkedTransferQueue.take",
    "java.util.concurrent.PriorityBlockingQueue.take",
    "java.util.concurrent.SynchronousQueue.take",
    "java.util.concurrent.DelayQueue.take",
    "java.util.concurrent.ThreadPoolExecutor.awaitTermination",
    "java.lang.Thread.join",
    "java.lang.ref.ReferenceQueue.remove",
    "java.net.ServerSocket.accept",
    "org.apache.catalina.core.StandardServer.await",
    "sun.nio.ch.ServerSocketChannelImpl.accept",
    "sun.nio.ch.SelectorImpl.select",
    "org.apache.tomcat.util.threads.ThreadPoolExecutor.getTask",
    "org.eclipse.jetty.util.thread.QueuedThreadPool$Runner.idleJobPoll",
    "io.netty.util.concurrent.SingleThreadEventExecutor.takeTask",
    NULL};

const RuntimeOps hotspot_ops = {
    .name = "jvm",
    .consequence = "Java frames come from the perf map",
    .steps = true,
    .has_file_name = has_file_name,
    .inspect = libjvm_inspect,
    .title = libjvm_title,
    .remedy = "Have the JVM write one with `jcmd PID Compiler.perfmap`, or upgrade retroprof.",
    .spelling = java_name_perf_map_symbol,
    .takes_lock = hotspot_takes_lock,
    .origin = hotspot_origin,
    .idle_functions = idle_functions,
    .attach = attach,
    .refresh = refresh,
    .check_late_walk = check_late_walk,
    .resolve = resolve,
    .thread_name = thread_name,
    .class_name = class_name,
    .memory = memory,
    .forget = forget,
    .detach = detach,
};
