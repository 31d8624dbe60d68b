/* Finds a method with the unwinder's own code, which is compiled here over the process's memory.
 *
 * - Code that is never freed is known by its start. Code that can be freed also needs the
 *   fingerprint that the walk took, and is looked up again after its names were read, since other
 *   code may have taken its place meanwhile.
 * - That a method has no name is cached too. That its code was not found, or that the reads ran out
 *   of allowance, is not, since the next try may succeed. */
#include "runtimes/dotnet/methods.h"

#include <limits.h>

#include "base/text.h"
#include "runtimes/dotnet/method_name.h"
#include "runtimes/dotnet/precompiled.h"

typedef struct Walker {
    struct walk walk;
    Remote *memory;
} Walker;

static struct walk *walk_get(Walker *walker) {
    return &walker->walk;
}

static bool walk_read_memory(Walker *walker, __u64 address, void *out, __u32 size) {
    walker->memory->failed = false;
    return remote_read(walker->memory, address, out, size);
}

#include "runtimes/dotnet/walk_fingerprint.h"

typedef struct MethodKey {
    uint64_t start, fingerprint;
} MethodKey;

typedef struct MethodTexts {
    Buffer name, module, path;
} MethodTexts;

typedef struct NamedFrame {
    Frame frame;
    char texts[];
} NamedFrame;

static void method_texts_clear(MethodTexts *texts) {
    buffer_clear(&texts->name);
    buffer_clear(&texts->module);
    buffer_clear(&texts->path);
}

DotnetMethods dotnet_methods_of(Remote *remote, const struct dotnet_layout *layout) {
    return (DotnetMethods){remote, layout, TABLE_OF(MethodKey, Frame *)};
}

void dotnet_methods_clear(DotnetMethods *methods) {
    for (size_t i = 0; i < methods->frames.count; i++)
        free(*(Frame **)table_value(&methods->frames, i));
    table_clear(&methods->frames);
    methods->memory = 0;
}

/* The MethodDesc of the code that the key stands for, if that is there now; else 0. */
static uint64_t find_method(Walker *walker, MethodKey key) {
    struct dotnet_walk *dotnet = dotnet_of(&walker->walk);
    remote_begin(walker->memory);
    int kind = dotnet_find_code(walker, key.start);
    if ((kind != DOTNET_COMPILED && kind != DOTNET_PRECOMPILED) || dotnet->read_failed ||
        dotnet_function_start(&dotnet->code) != key.start)
        return 0;
    if (dotnet->section.flags & CLR_SECTION_COLLECTIBLE || key.fingerprint) {
        dotnet_take_fingerprint(walker);
        return key.fingerprint && dotnet->code.fingerprint == key.fingerprint ? dotnet->code.method
                                                                              : 0;
    }
    return kind == DOTNET_COMPILED
               ? dotnet->code.method
               : precompiled_method(walker->memory, &dotnet->layout, &dotnet->code);
}

/* A PEImage has it in UTF-16. A DLL from memory or from a single-file program may have none. */
static void append_path(Remote *memory, uint64_t image, Buffer *out) {
    uint8_t room[PATH_MAX];
    Extent path = {remote_word(memory, image + CLR_IMAGE_PATH),
                   remote_uint(memory, image + CLR_IMAGE_PATH_SIZE, sizeof(uint32_t))};
    Cursor units = extent_read(memory, path, 0, room, sizeof(room));
    for (uint32_t unit; (unit = cursor_u16(&units));) {
        if ((unit & 0xfc00) == 0xd800)
            unit = 0x10000 + ((unit & 0x3ff) << 10 | (cursor_u16(&units) & 0x3ff));
        text_append_code_point(out, unit);
    }
}

static bool read_defined_method(Remote *memory, const struct dotnet_layout *layout, uint64_t method,
                                MethodTexts *texts) {
    const uint32_t mask = (1U << CLR_METHOD_TOKEN_BITS) - 1;
    uint64_t chunk = method - CLR_CHUNK_SIZE -
                     remote_uint(memory, method + CLR_METHOD_CHUNK_INDEX, 1) * CLR_METHOD_ALIGNMENT;
    uint32_t row = (remote_uint(memory, chunk + CLR_CHUNK_TOKEN, 2) & mask)
                   << CLR_METHOD_TOKEN_BITS;
    row |= remote_uint(memory, method + CLR_METHOD_TOKEN, 2) & mask;

    uint64_t type = remote_word(memory, chunk + CLR_CHUNK_TYPE);
    uint64_t module = remote_word(memory, type + CLR_TYPE_MODULE);
    uint64_t assembly = remote_word(memory, module + layout->module_assembly);
    uint64_t file = remote_word(memory, assembly + CLR_ASSEMBLY_IMAGE);
    uint64_t loaded = remote_word(memory, file + layout->image_layout);
    Image image = {{remote_word(memory, loaded + CLR_LAYOUT_BASE),
                    remote_uint(memory, loaded + CLR_LAYOUT_SIZE, sizeof(uint32_t))},
                   remote_uint(memory, loaded + CLR_LAYOUT_FLAGS, 1) & CLR_LAYOUT_MAPPED};
    if (!method_name_read(memory, &image, row, &texts->name, &texts->module))
        return false;
    append_path(memory, file, &texts->path);
    return true;
}

static bool read_method(Walker *walker, uint64_t method, MethodTexts *texts) {
    struct dotnet_walk *dotnet = dotnet_of(&walker->walk);
    if (!dotnet_is_dynamic(walker, dotnet, method))
        return read_defined_method(walker->memory, &dotnet->layout, method, texts);
    if (!dotnet_read_dynamic_name(walker, dotnet, method))
        return false;
    buffer_append(&texts->name, dotnet->bytes,
                  strnlen((const char *)dotnet->bytes, sizeof(dotnet->bytes)));
    return texts->name.bytes.count > 0;
}

/* Copies a text to *room, which it moves on. NULL for an empty one. */
static const char *keep_text(char **room, const Buffer *text) {
    size_t length = MIN(text->bytes.count, (size_t)FRAME_NAME_MAX);
    if (length == 0)
        return NULL;
    const char *kept = memcpy(*room, text->bytes.items, length);
    *room += length + 1;
    return kept;
}

static Frame *make_frame(const MethodTexts *texts, size_t *ret_size) {
    *ret_size = sizeof(NamedFrame) + texts->name.bytes.count + texts->module.bytes.count +
                texts->path.bytes.count + 3;
    bool failed = texts->name.failed || texts->module.failed || texts->path.failed;
    NamedFrame *named = failed ? NULL : calloc(1, *ret_size);
    if (!named)
        return NULL;
    char *room = named->texts;
    named->frame.kind = FRAME_DOTNET;
    named->frame.name = keep_text(&room, &texts->name);
    named->frame.module = keep_text(&room, &texts->module);
    named->frame.source_file = keep_text(&room, &texts->path);
    return &named->frame;
}

/* Returns whether the answer is worth keeping, which may be that the method has no name. */
static bool read_frame(const DotnetMethods *methods, MethodKey key, Frame **ret, size_t *ret_size) {
    Walker walker;
    walker.memory = methods->remote;
    *dotnet_of(&walker.walk) = (struct dotnet_walk){*methods->layout};
    CLEANUP(method_texts_clear) MethodTexts texts = {0};
    uint64_t method = find_method(&walker, key);
    if (!method)
        return false;
    bool has_name = read_method(&walker, method, &texts);
    /* It may have been freed while it was read, or the reads may have used up their allowance. */
    if (methods->remote->allowance < PATH_MAX ||
        (key.fingerprint && find_method(&walker, key) != method))
        return false;
    return !has_name || (*ret = make_frame(&texts, ret_size));
}

Frame *dotnet_methods_frame(DotnetMethods *methods, uint64_t start, uint64_t fingerprint) {
    MethodKey key = {start, fingerprint};
    Frame **entry = table_get(&methods->frames, &key);
    if (entry)
        return *entry;
    size_t size = 0;
    CLEANUP(freep) Frame *frame = NULL;
    if (!read_frame(methods, key, &frame, &size) || !(entry = table_ensure(&methods->frames, &key)))
        return NULL;
    methods->memory += size + TABLE_ENTRY_OVERHEAD;
    return *entry = TAKE_PTR(frame);
}
