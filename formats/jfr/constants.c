#include "formats/jfr/constants.h"

#include <xxhash.h>

#include "query/key.h"
#include "query/late_namer.h"

/* Above every thread id of Linux. */
#define FIRST_SPARE_THREAD_ID (1U << 23)
/* No signatures are recorded. */
#define DESCRIPTOR "()V"

/* In async-profiler's order, since its readers go by the number. */
typedef enum FrameType {
    TYPE_INTERPRETED,
    TYPE_COMPILED,
    TYPE_INLINED,
    TYPE_NATIVE,
    TYPE_CPP,
    TYPE_KERNEL,
} FrameType;

static const char *const frame_types[] = {"Interpreted", "JIT compiled", "Inlined", "Native",
                                          "C++",         "Kernel",       NULL};
static const char *const thread_states[] = {"STATE_DEFAULT", "STATE_RUNNABLE", "STATE_SLEEPING",
                                            NULL};

JfrConstants jfr_constants_of_none(void) {
    JfrConstants constants = {.methods = TABLE_OF(XXH128_hash_t, uint64_t),
                              .thread_ids = TABLE_OF(XXH128_hash_t, uint64_t),
                              .taken_tids = TABLE_OF_KEYS(uint32_t)};
    for (size_t i = 0; i < JFR_TYPE_COUNT; i++)
        constants.pools[i].ids = TABLE_OF(XXH128_hash_t, uint64_t);
    return constants;
}

static void forget_chunk(JfrConstants *constants) {
    for (size_t i = 0; i < JFR_TYPE_COUNT; i++) {
        table_clear(&constants->pools[i].ids);
        buffer_clear(&constants->pools[i].entries);
    }
    table_clear(&constants->methods);
}

void jfr_constants_clear(JfrConstants *constants) {
    forget_chunk(constants);
    table_clear(&constants->thread_ids);
    table_clear(&constants->taken_tids);
    buffer_clear(&constants->name);
}

/* 0 in a new one. */
static uint64_t *slot_for(JfrConstants *constants, Table *table, const Buffer *content) {
    XXH128_hash_t hash = XXH3_128bits(content->bytes.items, content->bytes.count);
    uint64_t *slot = content->failed ? NULL : table_ensure(table, &hash);
    constants->failed |= !slot;
    return slot;
}

/* Takes the fields. A new constant gets `id`, or the next if that is 0. */
static uint64_t intern_as(JfrConstants *constants, JfrType type, Buffer *fields, uint64_t id) {
    JfrPool *pool = &constants->pools[type];
    uint64_t *slot = slot_for(constants, &pool->ids, fields);
    if (slot && !*slot) {
        *slot = id ?: ++pool->last_id;
        buffer_uleb(&pool->entries, *slot);
        buffer_append(&pool->entries, fields->bytes.items, fields->bytes.count);
    }
    buffer_clear(fields);
    return slot ? *slot : 0;
}

static uint64_t intern_numbers(JfrConstants *constants, JfrType type, const uint64_t *numbers,
                               size_t count) {
    Buffer fields = {0};
    for (size_t i = 0; i < count; i++)
        buffer_uleb(&fields, numbers[i]);
    return intern_as(constants, type, &fields, 0);
}

static uint64_t symbol(JfrConstants *constants, const char *text) {
    Buffer fields = {0};
    jfr_append_string(&fields, text);
    return intern_as(constants, JFR_SYMBOL, &fields, 0);
}

static uint64_t class_in(JfrConstants *constants, const char *name, uint64_t package) {
    return intern_numbers(constants, JFR_CLASS,
                          (uint64_t[]){0, symbol(constants, name), package, 0}, 4);
}

static char letter_of_primitive(const char *name, size_t length) {
    static const char *const names[] = {"Bbyte", "Cchar", "Ddouble", "Ffloat",
                                        "Iint",  "Jlong", "Sshort",  "Zboolean"};
    for (size_t i = 0; i < ELEMENTSOF(names); i++)
        if (strlen(names[i] + 1) == length && strncmp(name, names[i] + 1, length) == 0)
            return names[i][0];
    return 0;
}

/* JFR has the JVM's spelling: "java/util/Map" and "[[I". */
uint64_t jfr_class(JfrConstants *constants, const char *name) {
    CLEANUP(buffer_clear) Buffer text = {0};
    size_t length = strlen(name);
    for (; length > 2 && memcmp(name + length - 2, "[]", 2) == 0; length -= 2)
        buffer_u8(&text, '[');
    bool is_array = text.bytes.count > 0;
    char letter = letter_of_primitive(name, is_array ? length : 0);
    if (is_array)
        buffer_u8(&text, letter ?: 'L');
    for (size_t i = 0; !letter && i < length; i++)
        buffer_u8(&text, name[i] == '.' ? '/' : name[i]);
    buffer_append_text(&text, is_array && !letter ? ";" : "");
    constants->failed |= !buffer_text(&text);
    const char *spelled = buffer_text(&text) ?: "",
               *slash = is_array ? NULL : strrchr(spelled, '/');
    CLEANUP(freep) char *package = slash ? strndup(spelled, slash - spelled) : NULL;
    return class_in(constants, spelled,
                    package ? intern_numbers(constants, JFR_PACKAGE,
                                             (uint64_t[]){symbol(constants, package)}, 1)
                            : 0);
}

static FrameType type_of(const Frame *frame) {
    switch (frame->kind) {
    case FRAME_JAVA_INTERPRETED:
        return TYPE_INTERPRETED;
    case FRAME_JAVA_COMPILED:
        return TYPE_COMPILED;
    case FRAME_JAVA_INLINED:
        return TYPE_INLINED;
    case FRAME_KERNEL:
        return TYPE_KERNEL;
    default:
        return frame->kind == FRAME_NATIVE && strstr(frame->name ?: "", "::") ? TYPE_CPP
                                                                              : TYPE_NATIVE;
    }
}

/* What is not Java has its module for a class. */
static uint64_t method(JfrConstants *constants, const Frame *frame) {
    Buffer *key = &constants->name;
    bool is_java = type_of(frame) <= TYPE_INLINED;
    const char *module = is_java || frame->kind == FRAME_MARKER ? "" : frame_module_name(frame);
    key->bytes.count = 0;
    buffer_u8(key, is_java);
    buffer_append(key, module, strlen(module) + 1);
    size_t start = key->bytes.count;
    frame_append_name(frame, key);
    uint64_t *id = buffer_text(key) ? slot_for(constants, &constants->methods, key) : NULL;
    constants->failed |= !id;
    if (!id || *id)
        return id ? *id : 0;
    char *name = buffer_text(key) + start, *dot = is_java ? strrchr(name, '.') : NULL;
    if (dot)
        *dot = '\0';
    uint64_t fields[] = {dot ? jfr_class(constants, name) : class_in(constants, module, 0),
                         symbol(constants, dot ? dot + 1 : name), symbol(constants, DESCRIPTOR), 0,
                         false};
    return *id = intern_numbers(constants, JFR_METHOD, fields, ELEMENTSOF(fields));
}

uint64_t jfr_stack_trace(JfrConstants *constants, const Sample *sample) {
    Buffer fields = {0};
    buffer_u8(&fields,
              sample->depth > 0 && streq(sample->stack[0]->name ?: "", FRAME_NAME_INCOMPLETE));
    buffer_uleb(&fields, sample->depth);
    for (size_t i = sample->depth; i-- > 0;) {
        const Frame *frame = sample->stack[i];
        buffer_uleb(&fields, method(constants, frame));
        buffer_uleb(&fields, MIN(frame->source_line, INT32_MAX));
        buffer_uleb(&fields, 0); /* the bytecode's index */
        buffer_uleb(&fields, type_of(frame));
    }
    return intern_as(constants, JFR_STACK_TRACE, &fields, 0);
}

/* A file is of one JVM, so each process is a group of threads. */
static uint64_t thread_group(JfrConstants *constants, const Sample *sample) {
    const ProcessInfo *process = sample->process;
    Buffer fields = {0}, *name = &constants->name;
    name->bytes.count = 0;
    if (process)
        buffer_printf(name, "%s (%u) on ", process->app ?: process->name ?: "", process->pid);
    buffer_append_text(name, sample->host ?: "");
    buffer_uleb(&fields, 0);
    jfr_append_string(&fields, buffer_text(name) ?: "");
    return intern_as(constants, JFR_THREAD_GROUP, &fields, 0);
}

/* Readers show a constant's id as the thread's, so the first thread with an id keeps it. */
uint64_t jfr_thread(JfrConstants *constants, const Sample *sample) {
    uint64_t group = thread_group(constants, sample);
    uint32_t tid = sample->tid == ID_UNKNOWN ? 0 : sample->tid;
    const char *name = isempty(sample->thread) ? FRAME_NAME_UNKNOWN : sample->thread;
    buffer_printf(&constants->name, "/%u/%s", tid, name);
    uint64_t *id = slot_for(constants, &constants->thread_ids, &constants->name);
    if (!id)
        return 0;
    if (!*id) {
        size_t taken = constants->taken_tids.count;
        bool is_free = tid > 0 && tid < FIRST_SPARE_THREAD_ID &&
                       table_intern(&constants->taken_tids, &tid) == (ssize_t)taken;
        *id = is_free ? tid : FIRST_SPARE_THREAD_ID + constants->thread_ids.count;
    }
    Buffer fields = {0};
    jfr_append_string(&fields, name);
    buffer_uleb(&fields, tid);
    jfr_append_string(&fields, name);
    buffer_uleb(&fields, *id);
    buffer_uleb(&fields, group);
    return intern_as(constants, JFR_THREAD, &fields, *id);
}

size_t jfr_constants_size(const JfrConstants *constants) {
    size_t size = 0;
    for (size_t i = 0; i < JFR_TYPE_COUNT; i++)
        size += constants->pools[i].entries.bytes.count;
    return size;
}

static void append_names(Buffer *out, JfrType type, uint64_t first_id, const char *const *names) {
    size_t count = 0;
    while (names[count])
        count++;
    buffer_uleb(out, type);
    buffer_uleb(out, count);
    for (size_t i = 0; i < count; i++) {
        buffer_uleb(out, first_id + i);
        jfr_append_string(out, names[i]);
    }
}

void jfr_constants_finish_chunk(JfrConstants *constants, Buffer *out) {
    size_t pool_count = 2;
    for (size_t i = 0; i < JFR_TYPE_COUNT; i++)
        pool_count += constants->pools[i].ids.count > 0;
    buffer_uleb(out, pool_count);
    append_names(out, JFR_FRAME_TYPE, TYPE_INTERPRETED, frame_types);
    append_names(out, JFR_THREAD_STATE, JFR_ON_CPU, thread_states);
    for (size_t i = 0; i < JFR_TYPE_COUNT; i++) {
        const JfrPool *pool = &constants->pools[i];
        if (pool->ids.count == 0)
            continue;
        buffer_uleb(out, i);
        buffer_uleb(out, pool->ids.count);
        buffer_append(out, pool->entries.bytes.items, pool->entries.bytes.count);
        out->failed |= pool->entries.failed;
    }
    out->failed |= constants->failed;
    forget_chunk(constants);
}
