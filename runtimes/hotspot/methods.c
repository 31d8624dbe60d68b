/* The JVM frees a Method when it unloads its class, and may put another at the same address. So
 * a method is known by its address together with its fingerprint. The process runs on while its
 * names are read, so the fingerprint is read again afterwards, and the names are kept only if it
 * is the same. */
#include "runtimes/hotspot/methods.h"

#include "base/units.h"
#include "runtimes/hotspot/java_name.h"
#include "runtimes/jruby/loops.h"

#define GROWTH_BETWEEN_PROBES (128 * KIB)
#define PROBES 16

typedef struct Identity {
    uint64_t address, fingerprint;
} Identity;

typedef struct Method {
    const char *name, *source_file;
    MethodLines *lines;
    bool is_ruby, is_ruby_loop;
    Frame *frames[FRAME_JAVA_INLINED - FRAME_JAVA_INTERPRETED + 1];
} Method;

Methods methods_of(Vm *vm) {
    return (Methods){
        .vm = vm,
        .by_identity = TABLE_OF(Identity, Method),
        .strings = STRING_TABLE(),
    };
}

void methods_clear(Methods *methods) {
    for (size_t i = 0; i < methods->by_identity.count; i++) {
        Method *method = table_value(&methods->by_identity, i);
        for (size_t kind = 0; kind < ELEMENTSOF(method->frames); kind++)
            free(method->frames[kind]);
        free(method->lines);
    }
    table_clear(&methods->by_identity);
    table_clear(&methods->strings);
    methods->memory = methods->memory_when_probed = 0;
}

static const char *keep_text(Methods *methods, Buffer *text) {
    size_t known = methods->strings.count;
    ssize_t index = buffer_text(text) ? table_intern(&methods->strings, buffer_text(text)) : -1;
    if (methods->strings.count > known)
        methods->memory += text->bytes.count + TABLE_ENTRY_OVERHEAD;
    return index < 0 ? NULL : table_key(&methods->strings, index);
}

static __u64 read_word(void *remote, __u64 address) {
    return remote_word(remote, address);
}

static struct hotspot_method find_method(Vm *vm, uint64_t address) {
    return hotspot_find_method(&vm->layout, read_word, &vm->remote, address);
}

static int read_method(Methods *methods, uint64_t address, const struct hotspot_method *found,
                       Method *ret) {
    Vm *vm = methods->vm;
    CLEANUP(buffer_clear) Buffer class_name = {0}, name = {0}, file = {0}, shown = {0};
    vm_append_symbol(vm, found->class_name, &class_name);
    vm_append_symbol(vm, found->name, &name);
    uint64_t access = remote_field(&vm->remote, address, vm->schema.method.access_flags);
    uint16_t file_index =
        remote_field(&vm->remote, found->pool, vm->schema.method.pool_source_file) |
        remote_field(&vm->remote, found->holder, vm->schema.method.class_source_file);
    if (file_index && !vm->remote.failed) {
        vm_append_symbol(vm, vm_pool_symbol(vm, found->pool, file_index), &file);
        if (vm->remote.failed)
            buffer_clear(&file);
    } else if (vm->remote.failed) {
        return -EFAULT;
    }

    CLEANUP(freep) MethodLines *lines = method_lines_read(vm, address);

    /* The class may have been unloaded while its names were read. */
    remote_begin(&vm->remote);
    if (find_method(vm, address).fingerprint != found->fingerprint)
        return -ESTALE;

    JavaMethod method = {buffer_text(&class_name), buffer_text(&name), buffer_text(&file),
                         .has_receiver = !(access & ACCESS_STATIC)};
    if (!method.class_name || !method.name)
        return -ENOMEM;
    ret->is_ruby = java_name_method(&shown, &method);
    ret->is_ruby_loop = jruby_is_loop(&method);
    if (ret->is_ruby_loop)
        methods->ruby_loop_class = found->holder;
    ret->name = keep_text(methods, &shown);
    ret->source_file = isempty(method.source_file) ? NULL : keep_text(methods, &file);
    if (!ret->name)
        return -ENOMEM;
    ret->lines = TAKE_PTR(lines);
    return 0;
}

static Method *add_method(Methods *methods, uint64_t address, const struct hotspot_method *found) {
    Method content = {0};
    if (!found->fingerprint || read_method(methods, address, found, &content) < 0)
        return NULL;
    Method *method = table_ensure(&methods->by_identity, &(Identity){address, found->fingerprint});
    if (!method) {
        free(content.lines);
        return NULL;
    }
    *method = content;
    methods->memory +=
        sizeof(Identity) + sizeof(Method) + TABLE_ENTRY_OVERHEAD + method_lines_size(content.lines);
    return method;
}

static FrameRole role_of(const Method *method, FrameKind kind) {
    if (method->is_ruby_loop)
        return ROLE_RUBY_LOOP;
    return method->is_ruby && kind == FRAME_JAVA_INLINED ? ROLE_INLINED_RUBY : ROLE_NONE;
}

static MethodFrame frame_of(Methods *methods, Method *method, FrameKind kind) {
    if (!method)
        return (MethodFrame){0};
    Frame **frame = &method->frames[kind - FRAME_JAVA_INTERPRETED];
    if (!*frame && (*frame = malloc(sizeof(Frame)))) {
        **frame = (Frame){.name = method->name,
                          .source_file = method->source_file,
                          .start_line = method->lines ? method->lines->first_line : 0,
                          .kind = method->is_ruby ? FRAME_RUBY : kind,
                          .role = role_of(method, kind)};
        methods->memory += sizeof(Frame);
    }
    return (MethodFrame){*frame, method->lines};
}

MethodFrame methods_frame(Methods *methods, uint64_t address, uint64_t fingerprint,
                          FrameKind kind) {
    Method *method = table_get(&methods->by_identity, &(Identity){address, fingerprint});
    if (!method) {
        remote_begin(&methods->vm->remote);
        struct hotspot_method found = find_method(methods->vm, address);
        if (found.fingerprint == fingerprint)
            method = add_method(methods, address, &found);
    }
    return frame_of(methods, method, kind);
}

MethodFrame methods_current_frame(Methods *methods, uint64_t address, FrameKind kind) {
    struct hotspot_method found = find_method(methods->vm, address);
    Method *method = table_get(&methods->by_identity, &(Identity){address, found.fingerprint});
    return frame_of(methods, method ?: add_method(methods, address, &found), kind);
}

bool methods_are_mostly_gone(Methods *methods) {
    if (methods->memory - methods->memory_when_probed < GROWTH_BETWEEN_PROBES ||
        methods->by_identity.count == 0)
        return false;
    methods->memory_when_probed = methods->memory;

    Vm *vm = methods->vm;
    size_t gone = 0;
    for (size_t i = 0; i < PROBES; i++) {
        const Identity *kept =
            table_key(&methods->by_identity, i * methods->by_identity.count / PROBES);
        remote_begin(&vm->remote);
        gone += find_method(vm, kept->address).fingerprint != kept->fingerprint;
    }
    /* Once the process has ended, all seem gone, and these names are all that there is. */
    remote_begin(&vm->remote);
    return gone > PROBES / 2 && remote_word(&vm->remote, vm->schema.roots.interpreter);
}
