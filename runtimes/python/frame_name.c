#include "runtimes/python/frame_name.h"

#include "base/cursor.h"
#include "base/text.h"
#include "runtimes/name_text.h"

#define PERF_MAP_PREFIX "py::"

void python_append_text(Buffer *out, const uint8_t *bytes, size_t size, size_t width) {
    for (Cursor text = cursor_of(bytes, size); width > 0 && cursor_left(&text) >= width;) {
        uint32_t point = cursor_uint(&text, width);
        /* That is how a str holds the bytes of a path that are no UTF-8. */
        if (point >= 0xdc80 && point <= 0xdcff)
            buffer_u8(out, point);
        else
            text_append_code_point(out, point == 0 || point > 0x10ffff ? 0xfffd : point);
    }
}

/* What follows the folder of installed packages, or NULL. */
static const char *in_packages(const char *path) {
    return after_last(path, "/site-packages/") ?: after_last(path, "/dist-packages/");
}

/* What follows a folder such as lib/python3.13t, or NULL. */
static const char *in_standard_library(const char *path) {
    const char *minor = after_last(path, "/lib/python3.") ?: after_last(path, "/lib64/python3.");
    size_t length = minor ? strspn(minor, "0123456789t") : 0;
    return length > 0 && minor[length] == '/' ? minor + length + 1 : NULL;
}

/* The start of the name in `path` that ends at `end`. */
static const char *name_before(const char *path, const char *end) {
    const char *slash = memrchr(path, '/', end - path);
    return slash ? slash + 1 : path;
}

/* Where "shop/cart" starts, if the path ends with that at `end` and the module is "shop.cart". */
static const char *match_module(const char *path, const char *end, const char *module) {
    size_t length = strlen(module);
    if (length == 0 || length > (size_t)(end - path))
        return NULL;
    const char *start = end - length;
    for (size_t i = 0; i < length; i++)
        if (start[i] != (module[i] == '.' ? '/' : module[i]))
            return NULL;
    return start == path || start[-1] == '/' ? start : NULL;
}

const char *python_short_file(const char *path, const char *module) {
    /* "<string>" and "<frozen os>" are no paths. */
    const char *known = path[0] == '<' ? path : in_packages(path) ?: in_standard_library(path);
    if (known)
        return known;
    const char *end = strchr(path, '\0'), *base = name_before(path, end);
    if (base > path && (streq(base, "__init__.py") || streq(base, "__main__.py")))
        return match_module(path, base - 1, module) ?: name_before(path, base - 1);
    return match_module(path, strrchr(base, '.') ?: end, module) ?: (base > path ? match_module(path, base - 1, module) : NULL) ?: base;
}

static const char *append_sent(Buffer *out, const struct sent_text *text) {
    if (text->is_cut)
        buffer_append_text(out, NAME_CUT);
    python_append_text(out, text->bytes, MIN(text->size, SENT_TEXT_SIZE), text->width);
    return buffer_text(out) ?: "";
}

void python_describe(const struct name_record *record, Buffer *name, Buffer *file) {
    CLEANUP(buffer_clear) Buffer hint = {0};
    const char *module = append_sent(&hint, &record->texts[SENT_HINT]);
    const char *path = append_sent(file, &record->texts[SENT_FILE]);
    append_sent(name, &record->texts[SENT_FUNCTION]);
    buffer_printf(name, " (%s)", python_short_file(path, module));
}

FrameKind python_spell_symbol(Buffer *out, const char *symbol) {
    buffer_append_text(out, symbol);
    return startswith(symbol, PERF_MAP_PREFIX) ? FRAME_PYTHON : FRAME_JIT;
}

/* The interpreter and its own extensions, and those of installed packages. */
static FrameOrigin module_origin(const char *module) {
    const char *version = startswith(module, "libpython") ?: startswith(module, "python");
    if (version && strchr("23", version[0]))
        return ORIGIN_RUNTIME;
    return strstr(module, ".cpython-") || endswith(module, ".abi3.so") ? ORIGIN_PACKAGE
                                                                       : ORIGIN_UNKNOWN;
}

FrameOrigin python_origin(const Frame *frame) {
    if (frame->kind == FRAME_NATIVE && frame->module)
        return module_origin(frame->module);
    if (frame->kind != FRAME_PYTHON)
        return ORIGIN_UNKNOWN;
    const char *mapped = startswith(frame->name ?: "", PERF_MAP_PREFIX);
    const char *path = mapped && strchr(mapped, ':') ? strchr(mapped, ':') + 1 : frame->source_file;
    if (!path)
        return ORIGIN_PACKAGE; /* which shows only where nothing is known to be the program's */
    /* A package's command is a script without functions that pip has put into a bin folder. Code
     * without a file is mostly what namedtuple, dataclass and their like have generated. */
    bool is_command = strstr(path, "/bin/") && !endswith(path, ".py") &&
                      startswith(frame->name ?: "", "<module>");
    if (in_packages(path) || is_command || streq(path, "<string>"))
        return ORIGIN_PACKAGE;
    return startswith(path, "<frozen ") || in_standard_library(path) ? ORIGIN_RUNTIME : ORIGIN_APP;
}
