#include "runtimes/php/frame_name.h"

#include "runtimes/name_text.h"

#define CLOSURE "{closure}"
#define TOP_LEVEL "{main}"

/* A closure's name has its namespace before 8.4, and from then on its path and line, which change
 * with each release of the program. No other name has a brace. */
static const char *short_function(const char *function) {
    return endswith(function, "}") ? CLOSURE : function[0] ? function : TOP_LEVEL;
}

void php_describe(const struct name_record *record, Buffer *name, Buffer *file) {
    CLEANUP(buffer_clear) Buffer function = {0};
    const char *path = name_append_sent(file, &record->texts[SENT_FILE]);
    /* An anonymous class has the place where it was declared behind a NUL, so that is left out. */
    if (name_append_sent(name, &record->texts[SENT_HINT])[0])
        buffer_append_text(name, "::");
    buffer_append_text(name,
                       short_function(name_append_sent(&function, &record->texts[SENT_FUNCTION])));
    const char *slash = strrchr(path, '/');
    if (path[0])
        buffer_printf(name, " (%s)", slash ? slash + 1 : path);
}

/* Opcache's stubs start with "JIT$$". */
FrameKind php_spell_symbol(Buffer *out, const char *symbol) {
    buffer_append_text(out, symbol);
    const char *function = startswith(symbol, "JIT$") ?: startswith(symbol, "TRACE-");
    return function && function[0] != '$' ? FRAME_PHP : FRAME_JIT;
}

/* As php, php8.2, php-cgi, php-fpm8.2 and libphp.so are, but not a program like phpspy. */
bool php_has_file_name(const char *module) {
    const char *rest = startswith(module, "libphp") ?: startswith(module, "php");
    return rest && (!rest[0] || strchr("-.0123456789", rest[0]));
}

FrameOrigin php_origin(const Frame *frame) {
    if (frame->kind == FRAME_NATIVE && frame->module && php_has_file_name(frame->module))
        return ORIGIN_RUNTIME;
    if (frame->kind != FRAME_PHP)
        return ORIGIN_UNKNOWN;
    const char *path = frame->source_file;
    /* A perf map's frame may be anyone's, and a built-in is the runtime's. */
    if (!path || !path[0])
        return strchr(frame->name ?: "", '$') ? ORIGIN_PACKAGE : ORIGIN_RUNTIME;
    /* Composer's folder, and those of distributions and PEAR. */
    return strstr(path, "/vendor/") || strstr(path, "/share/php/") ||
                   strstr(path, "/share/pear/") || strstr(path, "/lib/php/")
               ? ORIGIN_PACKAGE
               : ORIGIN_APP;
}
