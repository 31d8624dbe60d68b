#include "runtimes/jruby/survey.h"

#include "runtimes/hotspot/thread_list.h"
#include "runtimes/registry_ids.h"

#define CONTEXT_CLASS "org/jruby/runtime/ThreadContext"
#define MAX_TRIES 6
#define MAX_POSTPONEMENTS 16
#define NO_CONTEXT "no thread leads to a ThreadContext"
#define MAX_SLOTS_PER_TRY 16384
/* HotSpot keeps a thread's JavaThread under a pthread key, whose value the C library has in its
 * record of the thread. */
#define THREAD_BLOCK_SIZE 2048

typedef struct Search {
    const JavaHeap *heap;
    Remote *remote;
    uint64_t loader;
    size_t slots_left;
    struct jruby_layout layout;
    uint64_t context, context_class;
} Search;

static uint64_t loader_of(Vm *vm, uint64_t klass) {
    return remote_field(&vm->remote, klass, vm->schema.heap.class_loader);
}

/* The offset of an object's field if that lies within `limit` bytes, or 0. */
static uint32_t field_of(const Search *search, uint64_t object, const char *name, size_t limit) {
    uint32_t offset = java_heap_field(search->heap, java_heap_class(search->heap, object), name);
    return offset + search->layout.reference_size <= limit ? offset : 0;
}

static bool is_a(const Search *search, uint64_t object, const char *class_name) {
    return object &&
           java_heap_class_is(search->heap, java_heap_class(search->heap, object), class_name);
}

/* Follows a field of one of the JDK's classes, and looks it up the first time. */
static uint64_t follow(Search *search, uint64_t object, const char *name, uint8_t *offset) {
    if (object && !*offset)
        *offset = field_of(search, object, name, JRUBY_OBJECT_BYTES);
    return object && *offset ? java_heap_follow(search->heap, object + *offset) : 0;
}

static uint64_t array_item(const Search *search, uint64_t array, size_t index) {
    const struct jruby_layout *layout = &search->layout;
    return java_heap_follow(search->heap,
                            array + layout->array_references + index * layout->reference_size);
}

static uint32_t array_length(const Search *search, uint64_t array) {
    return remote_uint(search->remote, array + search->layout.array_length, sizeof(uint32_t));
}

static bool try_entry(Search *search, uint64_t entry) {
    struct jruby_layout *layout = &search->layout;
    uint64_t value = follow(search, entry, "value", &layout->entry_value);
    if (!is_a(search, value, "java/lang/ref/SoftReference"))
        return false;
    layout->soft_reference_class = java_heap_class_id(search->heap, value);
    search->context = follow(search, value, "referent", &layout->referent);
    if (!is_a(search, search->context, CONTEXT_CLASS))
        return false;
    search->context_class = java_heap_class(search->heap, search->context);
    return loader_of(search->heap->vm, search->context_class) == search->loader;
}

static uint16_t find_in_thread_block(const Search *search, uint64_t java_thread) {
    const VmThreadSchema *schema = &search->heap->vm->schema.thread;
    uint64_t os_thread = remote_field(search->remote, java_thread, schema->os_thread);
    uint64_t block = remote_field(search->remote, os_thread, schema->pointer);
    for (size_t at = 0; at < THREAD_BLOCK_SIZE && !search->remote->failed; at += sizeof(uint64_t))
        if (remote_word(search->remote, block + at) == java_thread)
            return at;
    return 0;
}

static bool try_thread(Search *search, uint64_t java_thread) {
    struct jruby_layout *layout = &search->layout;
    uint64_t thread = java_heap_thread(search->heap, java_thread, (VmField){layout->thread});
    uint64_t map = thread ? java_heap_follow(search->heap, thread + layout->thread_locals) : 0;
    if (!is_a(search, map, "java/lang/ThreadLocal$ThreadLocalMap"))
        return false;
    uint64_t table = follow(search, map, "table", &layout->map_table);
    size_t count = array_length(search, table);
    for (size_t i = 0; i < MIN(count, JRUBY_MAX_SLOTS) && search->slots_left > 0; i++) {
        search->slots_left--;
        if (!try_entry(search, array_item(search, table, i)))
            continue;
        layout->map_class = java_heap_class_id(search->heap, map);
        layout->map_size = field_of(search, map, "size", JRUBY_OBJECT_BYTES);
        layout->java_thread = find_in_thread_block(search, java_thread);
        return layout->map_size && layout->java_thread;
    }
    return false;
}

static bool find_context(Search *search) {
    ThreadList threads = thread_list_of(search->heap->vm);
    for (uint64_t thread; search->slots_left > 0 && (thread = thread_list_next(&threads));) {
        if (try_thread(search, thread))
            return true;
        search->remote->failed = false;
        search->slots_left -= search->slots_left > 0;
    }
    return false;
}

static struct jruby_layout lay_out_heap(const JavaHeap *heap) {
    Vm *vm = heap->vm;
    const VmSchema *schema = &vm->schema;
    size_t reference_size = heap->compresses_references ? sizeof(uint32_t) : sizeof(uint64_t);
    /* A Fiber may be a virtual thread. Where none is mounted, this is the thread itself. */
    VmField thread =
        schema->thread.virtual_object.size ? schema->thread.virtual_object : schema->thread.object;
    uint64_t thread_class = remote_word(&vm->remote, schema->heap.thread_class);
    return (struct jruby_layout){
        .is_collecting =
            remote_word(&vm->remote, schema->roots.java_heap) + schema->heap.is_collecting.offset,
        .reference_base = heap->reference_base,
        .is_present = true,
        .reference_size = reference_size,
        .reference_shift = heap->reference_shift,
        .class_id_offset = heap->class_id_offset,
        .class_id_shift = heap->class_id_shift,
        .thread_is_handle = schema->thread.object_is_handle,
        .thread = thread.offset,
        .thread_locals = java_heap_field(heap, thread_class, "threadLocals"),
        .string_value = heap->string_value,
        .string_coder = heap->string_coder,
        .array_length = heap->array_length,
        .array_items = heap->array_items,
        .array_references = heap->array_items + heap->array_items % reference_size,
    };
}

/* Returns whether the context's backtrace is as a capture expects it. */
static bool lay_out_copy(Search *search, struct jruby_copy *copy) {
    const JavaHeap *heap = search->heap;
    copy->context_class = java_heap_class_id(heap, search->context);
    copy->backtrace = field_of(search, search->context, "backtrace", UINT16_MAX);
    copy->backtrace_index = field_of(search, search->context, "backtraceIndex", UINT16_MAX);
    if (!copy->backtrace || !copy->backtrace_index)
        return false;
    uint64_t elements = java_heap_follow(heap, search->context + copy->backtrace);
    uint64_t last_blank = array_item(search, elements, JRUBY_BLANK_ELEMENTS - 1);
    copy->method = field_of(search, last_blank, "method", JRUBY_OBJECT_BYTES);
    copy->file = field_of(search, last_blank, "filename", JRUBY_OBJECT_BYTES);
    copy->line = field_of(search, last_blank, "line", JRUBY_OBJECT_BYTES);
    if (!copy->method || !copy->file || !copy->line)
        return false;
    uint64_t name = java_heap_follow(heap, last_blank + copy->method);
    search->layout.string_class = java_heap_class_id(heap, name);
    return is_a(search, name, "java/lang/String") &&
           array_length(search, java_heap_follow(heap, name + heap->string_value)) == 0 &&
           !search->remote->failed;
}

/* Returns NULL, or what stands in the way. */
static const char *try_survey(JrubySurvey *survey) {
    Vm *vm = survey->vm;
    if (!vm->schema.heap.is_collecting.size || !vm->schema.heap.class_loader.size ||
        (!survey->heap.vm && java_heap_open(vm, &survey->heap) < 0))
        return "the layout of this JVM's heap is unknown";
    if (survey->heap.has_stale_references) {
        survey->tries_left = 0;
        return "under ZGC a reference may lead to an object's old place";
    }
    remote_begin(&vm->remote);
    Search search = {&survey->heap, &vm->remote, survey->loader, MAX_SLOTS_PER_TRY,
                     lay_out_heap(&survey->heap)};
    if (!search.layout.thread_locals || !find_context(&search))
        return NO_CONTEXT;
    size_t index = survey->copies_found % JRUBY_MAX_COPIES;
    memcpy(search.layout.copies, vm->layout.jruby.copies, sizeof(search.layout.copies));
    if (!lay_out_copy(&search, &search.layout.copies[index]))
        return "this JRuby keeps its backtrace in an unknown way";
    vm->layout.jruby = search.layout;
    survey->context_classes[index] = search.context_class;
    survey->copies_found++;
    return NULL;
}

/* An application that a thread has set up and left has no context until its first request. */
static bool postpone(JrubySurvey *survey) {
    if (survey->postponements == MAX_POSTPONEMENTS)
        return false;
    survey->postponements += !survey->has_postponed;
    return survey->has_postponed = true;
}

void jruby_survey_retry(JrubySurvey *survey, Instance *instance) {
    if (survey->tries_left == 0 || !survey->vm->settled)
        return;
    survey->tries_left--;
    const char *obstacle = try_survey(survey);
    if (!obstacle) {
        survey->tries_left = 0;
        instance->layout_additions++;
    } else if (survey->tries_left == 0 && !(streq(obstacle, NO_CONTEXT) && postpone(survey))) {
        instance->guest_refusal = obstacle;
    }
}

/* A copy that was unloaded leaves its addresses to others, so its class is read again. */
static bool is_known(const JrubySurvey *survey, uint64_t loader) {
    for (size_t i = 0; i < MIN(survey->copies_found, JRUBY_MAX_COPIES); i++) {
        remote_begin(&survey->vm->remote);
        if (loader_of(survey->vm, survey->context_classes[i]) == loader &&
            java_heap_class_is(&survey->heap, survey->context_classes[i], CONTEXT_CLASS))
            return true;
    }
    return false;
}

void jruby_survey_begin(JrubySurvey *survey, Vm *vm, uint64_t loop_class, Instance *instance) {
    survey->vm = vm;
    instance->guest = RUNTIME_JRUBY;
    instance->layout_additions += !vm->layout.jruby.is_present;
    vm->layout.jruby.is_present = true;
    remote_begin(&vm->remote);
    uint64_t loader = loader_of(vm, loop_class);
    if (vm->remote.failed || (survey->tries_left > 0 && loader == survey->loader) ||
        is_known(survey, loader))
        return;
    if (survey->tries_left > 0)
        postpone(survey);
    survey->loader = loader;
    survey->tries_left = MAX_TRIES;
    jruby_survey_retry(survey, instance);
}
