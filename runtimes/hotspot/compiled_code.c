#include "runtimes/hotspot/compiled_code.h"

#include "base/units.h"
#include "runtimes/hotspot/loop_end.h"
#include "runtimes/jruby/loops.h"

#define DEBUG_INFORMATION_MAX_SIZE (4 * MIB)
#define MAX_SCOPES UINT16_MAX
/* Decoding a scope takes about as long as reading this many bytes. */
#define SCOPE_COST 8
/* For its key, its entry and its arrays. */
#define COMPILATION_OVERHEAD (sizeof(Key) + 2 * TABLE_ENTRY_OVERHEAD)

/* A method in the tree of inlined calls. The first is the compiled method. */
typedef struct Scope {
    Frame *frame;
    uint16_t caller, depth, call_line;
} Scope;

/* The code after the span before it, up to and including the instruction that ends at `end`. */
typedef struct Span {
    uint32_t end;
    uint16_t scope, line;
} Span;

typedef ARRAY(Span) Spans;

typedef struct Compilation {
    ARRAY(Scope) scopes;
    Spans spans;
} Compilation;

typedef struct Key {
    uint64_t blob, compile_id;
} Key;

typedef struct InlinedCall {
    uint16_t caller, line;
    uint32_t metadata_index;
} InlinedCall;

typedef struct Decoder {
    Methods *methods;
    Vm *vm;
    Compilation *result;
    uint64_t metadata;
    const MethodLines *root_lines;
    Buffer points, scopes;
    Table scope_by_call, frame_by_index; /* by metadata index, as each is many reads away */
} Decoder;

static void compilation_clear(Compilation *compilation) {
    array_clear(&compilation->scopes);
    array_clear(&compilation->spans);
}

static void decoder_clear(Decoder *decoder) {
    buffer_clear(&decoder->points);
    buffer_clear(&decoder->scopes);
    table_clear(&decoder->scope_by_call);
    table_clear(&decoder->frame_by_index);
}

CompiledCode compiled_code_of(Methods *methods) {
    return (CompiledCode){.methods = methods, .by_compilation = TABLE_OF(Key, Compilation)};
}

void compiled_code_clear(CompiledCode *code) {
    for (size_t i = 0; i < code->by_compilation.count; i++)
        compilation_clear(table_value(&code->by_compilation, i));
    table_clear(&code->by_compilation);
    code->memory = 0;
}

/* The compiled Method, or 0. The VM clears it or frees the block before it unloads any class that
 * the code uses. */
static uint64_t live_method(Vm *vm, const Key *key) {
    const struct hotspot_layout *layout = &vm->layout;
    Remote *remote = &vm->remote;
    remote_begin(remote);
    if (!remote_field(remote, key->blob - layout->block_header_size, layout->block_used) ||
        remote_field(remote, key->blob, layout->blob.header_size) != layout->nmethod_size ||
        remote_field(remote, key->blob, layout->nmethod.compile_id) != key->compile_id)
        return 0;
    return remote_field(remote, key->blob, layout->nmethod.method);
}

static bool copy_range(Remote *remote, uint64_t start, uint64_t end, Buffer *out) {
    return end - start <= DEBUG_INFORMATION_MAX_SIZE &&
           remote_append(remote, start, end - start, out);
}

/* Up to JDK 22 the blob holds metadata, scopes and points, in that order. Then points and scopes
 * moved out of it, and in JDK 25 the metadata did. */
static bool copy_debug_information(Decoder *decoder, uint64_t blob) {
    Remote *remote = &decoder->vm->remote;
    const VmDebugSchema *debug = &decoder->vm->schema.debug;
    bool moved_out = debug->immutable_data.size > 0;

    if (debug->mutable_data.size)
        decoder->metadata = remote_field(remote, blob, debug->mutable_data) +
                            remote_field(remote, blob, debug->relocation_size);
    else
        decoder->metadata = blob + remote_field(remote, blob, debug->metadata) +
                            (moved_out ? remote_field(remote, blob, debug->data) : 0);

    uint64_t origin = moved_out ? remote_field(remote, blob, debug->immutable_data) : blob;
    uint64_t points = origin + remote_field(remote, blob, debug->points);
    uint64_t scopes =
        hotspot_place(debug->scopes_place, remote_field(remote, blob, debug->scopes_place), origin);
    uint64_t end = origin + remote_field(remote, blob,
                                         moved_out ? debug->immutable_size : debug->dependencies);
    return copy_range(remote, points, moved_out ? scopes : end, &decoder->points) &&
           copy_range(remote, scopes, moved_out ? end : points, &decoder->scopes);
}

static MethodFrame inlined_frame(Decoder *decoder, uint32_t metadata_index) {
    MethodFrame *known = table_ensure(&decoder->frame_by_index, &metadata_index);
    uint64_t slot = decoder->metadata + (metadata_index - 1ULL) * sizeof(uint64_t);
    if (known && !known->frame)
        *known = methods_current_frame(decoder->methods, remote_word(&decoder->vm->remote, slot),
                                       FRAME_JAVA_INLINED);
    return known ? *known : (MethodFrame){0};
}

static int inlined_scope(Decoder *decoder, InlinedCall call, Frame *frame) {
    const uint16_t *known = table_get(&decoder->scope_by_call, &call);
    if (known)
        return *known;

    size_t index = decoder->result->scopes.count;
    if (!frame || index >= MAX_SCOPES)
        return -EBADMSG;
    Frame *root = decoder->result->scopes.items[0].frame;
    if (frame->role == ROLE_RUBY_LOOP && root->role == ROLE_NONE)
        root->role = ROLE_INLINES_RUBY_LOOP;
    Scope scope = {frame, call.caller, decoder->result->scopes.items[call.caller].depth + 1,
                   call.line};
    uint16_t *added = table_ensure(&decoder->scope_by_call, &call);
    if (!added || ARRAY_PUSH(&decoder->result->scopes, scope) < 0)
        return -ENOMEM;
    *added = index;
    return (int)index;
}

/* A scope's record starts with its caller's position, or 0, its method's metadata index, and one
 * more than the index of its bytecode. Fills in the span's scope and line. */
static int decode_scope(Decoder *decoder, uint32_t position, Span *span) {
    struct {
        uint32_t metadata_index;
        int64_t bytecode;
    } chain[COMPILED_CODE_MAX_DEPTH];
    size_t depth = 0;
    for (; position != 0 && depth < ELEMENTSOF(chain); depth++) {
        Cursor cursor = cursor_of(decoder->scopes.bytes.items, decoder->scopes.bytes.count);
        cursor_seek(&cursor, position);
        position = vm_read_unsigned5(decoder->vm, &cursor);
        chain[depth].metadata_index = vm_read_unsigned5(decoder->vm, &cursor);
        chain[depth].bytecode = vm_read_unsigned5(decoder->vm, &cursor) - 1LL;
        if (cursor.failed)
            return -EBADMSG;
    }
    if (position != 0 || depth == 0 || !remote_charge(&decoder->vm->remote, depth * SCOPE_COST))
        return -EBADMSG;

    span->scope = 0;
    span->line = method_line_at(decoder->root_lines, chain[--depth].bytecode);
    while (depth-- > 0) {
        MethodFrame callee = inlined_frame(decoder, chain[depth].metadata_index);
        InlinedCall call = {span->scope, span->line, chain[depth].metadata_index};
        int scope = inlined_scope(decoder, call, callee.frame);
        if (scope < 0)
            return scope;
        span->scope = scope;
        span->line = method_line_at(callee.lines, chain[depth].bytecode);
    }
    return 0;
}

static uint32_t point_field(Cursor point, VmField field) {
    cursor_seek(&point, field.offset);
    return cursor_u32(&point);
}

static int decode_points(Decoder *decoder) {
    const VmDebugSchema *debug = &decoder->vm->schema.debug;
    Spans *spans = &decoder->result->spans;
    Cursor points = cursor_of(decoder->points.bytes.items, decoder->points.bytes.count);

    while (cursor_left(&points) >= debug->point_size) {
        Cursor point = cursor_slice(&points, debug->point_size);
        uint32_t position = point_field(point, debug->point_scope);
        if (position == 0) /* the sentinels at either end */
            continue;
        Span span = {point_field(point, debug->point_pc)};
        int r = decode_scope(decoder, position, &span);
        if (r < 0)
            return r;
        size_t last = spans->count - 1;
        if (spans->count > 0 && spans->items[last].scope == span.scope &&
            spans->items[last].line == span.line)
            spans->items[last] = span;
        else if (ARRAY_PUSH(spans, span) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* A loop's poll is described, but not the test and the jump back that follow it, where a tight loop
 * spends much of its time. */
static void extend_over_loop_ends(Vm *vm, uint64_t blob, Compilation *result) {
    VmField place = vm->layout.blob.code_place;
    uint64_t code = hotspot_place(place, remote_field(&vm->remote, blob, place), blob);
    for (size_t i = 0; i < result->spans.count; i++) {
        Span *span = &result->spans.items[i];
        uint8_t text[LOOP_END_MAX_SIZE];
        remote_read(&vm->remote, code + span->end, text, sizeof(text));
        uint32_t end = span->end + loop_end_size(text);
        if (i + 1 == result->spans.count || end < span[1].end)
            span->end = end;
    }
}

static int read_compilation(Methods *methods, const Key *key, Compilation *result) {
    CLEANUP(decoder_clear)
    Decoder decoder = {
        .methods = methods,
        .vm = methods->vm,
        .result = result,
        .scope_by_call = TABLE_OF(InlinedCall, uint16_t),
        .frame_by_index = TABLE_OF(uint32_t, MethodFrame),
    };
    uint64_t method = live_method(decoder.vm, key);
    MethodFrame root =
        method ? methods_current_frame(methods, method, FRAME_JAVA_COMPILED) : (MethodFrame){0};
    if (!root.frame || ARRAY_PUSH(&result->scopes, (Scope){root.frame}) < 0)
        return -ESTALE;
    decoder.root_lines = root.lines;
    /* Without its inlined methods the frame is still right, and keeping that spares a retry. */
    if (!copy_debug_information(&decoder, key->blob) || decode_points(&decoder) < 0)
        array_clear(&result->spans);
    extend_over_loop_ends(decoder.vm, key->blob, result);
    return live_method(decoder.vm, key) == method ? 0 : -ESTALE;
}

static const Compilation *find_compilation(CompiledCode *code, const Key *key) {
    Compilation *found = table_get(&code->by_compilation, key), content = {0};
    if (found)
        return found;
    if (read_compilation(code->methods, key, &content) < 0 ||
        !(found = table_ensure(&code->by_compilation, key))) {
        compilation_clear(&content);
        return NULL;
    }
    *found = content;
    code->memory += sizeof(content) + COMPILATION_OVERHEAD +
                    content.scopes.capacity * sizeof(Scope) + content.spans.capacity * sizeof(Span);
    return found;
}

/* The compilers describe only some instructions. Others count with the next one described. */
static Span span_at(const Compilation *compilation, uint32_t offset) {
    const Spans *spans = &compilation->spans;
    size_t passed = COUNT_LEADING(i, spans->count, spans->items[i].end < offset);
    return offset == 0 || passed == spans->count ? (Span){0} : spans->items[passed];
}

size_t compiled_code_frames(CompiledCode *code, CompiledPlace place,
                            StackEntry ret[static COMPILED_CODE_MAX_DEPTH]) {
    const Compilation *compilation = find_compilation(code, &(Key){place.blob, place.compile_id});
    if (!compilation)
        return 0;
    Span span = span_at(compilation, place.offset);
    const Scope *scope = &compilation->scopes.items[span.scope];
    size_t count = scope->depth + 1U;
    for (size_t i = 0; i < count; i++, scope = &compilation->scopes.items[scope->caller]) {
        ret[i] = (StackEntry){scope->frame, span.line};
        span.line = scope->call_line;
    }
    return count;
}
