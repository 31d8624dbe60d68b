#include "formats/foreign/frames.h"

#include <ctype.h>

static const struct {
    const char *extension;
    FrameKind kind;
} languages[] = {
    {".py", FRAME_PYTHON}, {".rb", FRAME_RUBY}, {".php", FRAME_PHP},
    {".js", FRAME_JS},     {".mjs", FRAME_JS},  {".cjs", FRAME_JS},
    {".ts", FRAME_JS},     {".pm", FRAME_PERL}, {".pl", FRAME_PERL},
};

FrameKind frame_kind_of_source(const char *file) {
    for (size_t i = 0; file && i < ELEMENTSOF(languages); i++)
        if (endswith(file, languages[i].extension))
            return languages[i].kind;
    return FRAME_NATIVE;
}

/* "total (shop/cart.py)", or as py-spy writes it, "total (shop/cart.py:12)". The line leaves the
 * name, or each line would be a function of its own. */
static void take_source_from_name(Sink *sink, Frame *frame) {
    const char *open = strrchr(frame->name, '(');
    if (!open || open == frame->name || open[-1] != ' ' || !endswith(open, ")"))
        return;
    char name[FRAME_NAME_MAX];
    size_t length = (size_t)snprintf(name, sizeof(name), "%s", frame->name) - 1, digits = length;
    while (isdigit((unsigned char)name[digits - 1]))
        digits--;
    bool has_line = digits < length && name[digits - 1] == ':';
    uint32_t line = has_line ? MIN(strtoul(name + digits, NULL, 10), (unsigned long)UINT32_MAX) : 0;
    length = has_line ? digits - 1 : length;
    name[length] = '\0';
    const char *file = name + (open + 1 - frame->name);
    if ((frame->kind = frame_kind_of_source(file)) == FRAME_NATIVE)
        return;
    frame->source_file = frame->source_file ?: sink_text(sink, file, strlen(file));
    frame->source_line = frame->source_line ?: line;
    name[length] = ')';
    frame->name = sink_text(sink, name, length + 1);
}

static bool is_marker(const char *name) {
    return streq(name, FRAME_NAME_UNKNOWN) || streq(name, FRAME_NAME_INCOMPLETE) ||
           streq(name, FRAME_NAME_PRUNED) || startswith(name, FRAME_NAME_WOKEN_BY);
}

Frame *frame_from_names(Sink *sink, Frame frame) {
    if (frame.name && is_marker(frame.name))
        return sink_frame(sink, (Frame){frame.name, .kind = FRAME_MARKER});
    /* retroprof's own exports put the kind where code has no module. Java's first is arbitrary. */
    for (FrameKind kind = 0; frame.module && kind < FRAME_KIND_COUNT; kind++)
        if (streq(frame.module, frame_kinds[kind].module ?: "")) {
            frame.kind = kind == FRAME_JAVA_INTERPRETED ? FRAME_JAVA_COMPILED : kind;
            frame.module = NULL;
        }
    if (frame.kind == FRAME_NATIVE && frame.name)
        take_source_from_name(sink, &frame);
    if (frame.kind == FRAME_NATIVE)
        frame.kind = frame_kind_of_source(frame.source_file);
    frame.is_inlined &= frame.kind == FRAME_NATIVE;
    return sink_frame(sink, frame);
}

Frame *frame_in_file(Sink *sink, Frame frame, const char *path, size_t path_length) {
    const char *slash = path_length > 0 ? memrchr(path, '/', path_length) : NULL;
    const char *start = slash ? slash + 1 : path;
    const char *module = frame.module = sink_text(sink, start, path_length - (start - path));
    if (!module || streq(module, FRAME_NAME_UNKNOWN)) {
        frame.module = NULL;
    } else if (startswith(module, "[kernel.") || startswith(module, "vmlinux")) {
        frame.kind = FRAME_KERNEL;
        frame.module = NULL;
    } else if (endswith(module, ".ko") || strstr(module, ".ko.")) {
        frame.kind = FRAME_KERNEL;
    } else if (startswith(module, "perf-") && endswith(module, ".map")) {
        frame.kind = FRAME_JIT; /* and the pid in that name would keep two runs from comparing */
        frame.module = NULL;
    }
    return frame_from_names(sink, frame);
}
