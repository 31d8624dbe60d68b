#include "runtimes/ruby/frame_name.h"

#include <ctype.h>

#include "runtimes/jruby/ruby_name.h"
#include "runtimes/name_text.h"

#define IN_C " (C)"
#define INTERNAL "<internal:"
#define EVAL "(eval"

static const char *after(const char *text, const char *part) {
    const char *at = text ? strstr(text, part) : NULL;
    return at ? at + strlen(part) : NULL;
}

/* Steps over a folder such as 3.1.0, if that comes next. */
static const char *after_version(const char *rest) {
    return rest && isdigit((unsigned char)*rest) ? after(rest, "/") : rest;
}

/* What `require` takes for a file of an installed package, or NULL. */
static const char *in_packages(const char *path) {
    return after(after_last(path, "/gems/"), "/lib/")
               ?: after_version(after_last(path, "/vendor_ruby/")
                                    ?: after_last(path, "/site_ruby/"));
}

/* The same for the standard library. */
static const char *in_standard_library(const char *path) {
    const char *rest = after_last(path, "/lib/ruby/");
    return rest && isdigit((unsigned char)*rest) ? after_version(rest)
                                                 : startswith(path, "/usr/share/ruby/");
}

static void append_short_file(Buffer *out, const char *path) {
    /* From 3.3 the place of the call follows. */
    if (startswith(path, EVAL)) {
        buffer_append_text(out, "eval");
        return;
    }
    const char *file = in_packages(path) ?: in_standard_library(path) ?: after_last(path, "/");
    /* RubyGems hides its `require` from warnings under a name like "<internal:/PATH>". */
    bool is_wrapped = file && startswith(path, INTERNAL) && endswith(file, ">");
    buffer_append(out, file ?: path, strlen(file ?: path) - is_wrapped);
}

/* As JRuby's names, these count no levels of blocks, and have one word for any file's top level. */
static void append_label(Buffer *out, const char *label) {
    const char *owner =
        after(startswith(label, "block ("), " levels) in ") ?: startswith(label, "block in ");
    if (owner)
        buffer_append_text(out, "block in ");
    const char *name = owner ?: label;
    buffer_append_text(out, streq(name, "<top (required)>") ? "<main>" : name);
}

void ruby_describe(const struct name_record *record, Buffer *name, Buffer *file) {
    CLEANUP(buffer_clear) Buffer label = {0};
    append_label(name, name_append_sent(&label, &record->texts[SENT_FUNCTION]));
    name->failed |= label.failed;
    const char *path = name_append_sent(file, &record->texts[SENT_FILE]);
    if (record->texts[SENT_FILE].hash == 0) {
        buffer_append_text(name, IN_C);
        return;
    }
    buffer_append_text(name, " (");
    append_short_file(name, path);
    buffer_u8(name, ')');
}

FrameOrigin ruby_frame_origin(const Frame *frame) {
    const char *module = frame->module ?: "", *path = frame->source_file ?: "";
    if (frame->kind == FRAME_NATIVE)
        return startswith(module, "libruby") || streq(module, "ruby") ||
                       (startswith(module, "ruby") && isdigit((unsigned char)module[4]))
                   ? ORIGIN_RUNTIME
                   : ORIGIN_UNKNOWN;
    if (frame->kind != FRAME_RUBY)
        return ORIGIN_UNKNOWN;
    if (endswith(frame->name ?: "", IN_C) || startswith(path, INTERNAL))
        return ORIGIN_RUNTIME;
    /* A gem's command is a script without methods that RubyGems has put into a bin folder. */
    bool is_command =
        strstr(path, "/bin/") && !endswith(path, ".rb") && startswith(frame->name ?: "", "<main>");
    if (in_packages(path) || is_command || startswith(path, EVAL) ||
        streq(frame->name ?: "", FRAME_NAME_UNKNOWN))
        return ORIGIN_PACKAGE;
    return in_standard_library(path) ? ORIGIN_RUNTIME : ruby_origin(path);
}
