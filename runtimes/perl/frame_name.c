#include "runtimes/perl/frame_name.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "runtimes/name_text.h"
#include "runtimes/perl/layout.h"

#define EVAL_PATH "(eval)"

typedef struct Text {
    char bytes[SENT_TEXT_SIZE + 1];
} Text;

static Text text_of(const struct sent_text *sent) {
    Text text = {""};
    memcpy(text.bytes, sent->bytes, MIN(sent->size, SENT_TEXT_SIZE));
    return text;
}

static bool is_utf8(const char *text) {
    uint32_t point;
    for (size_t size; *text; text += size)
        if ((size = utf8_decode(text, &point)) == 0)
            return false;
    return true;
}

/* Perl keeps a name in Latin-1 if that has all its characters, and else in UTF-8. */
static void append_identifier(Buffer *out, const struct sent_text *sent) {
    Text text = text_of(sent);
    if (sent->is_cut)
        buffer_append_text(out, NAME_CUT);
    if (sent->is_cut || is_utf8(text.bytes))
        buffer_append_text(out, text.bytes);
    else
        for (const char *at = text.bytes; *at; at++)
            text_append_code_point(out, (unsigned char)*at);
}

/* Servers load a program's main file into a package that they name after its path, which would make
 * its subs' names change with each release's folder. */
static const char *sandbox_of(const struct sent_text *package) {
    static const char *const sandboxes[] = {"Plack::Sandbox::", "Mojo::Server::Sandbox::"};
    Text text = text_of(package);
    for (size_t i = 0; i < ELEMENTSOF(sandboxes); i++)
        if (startswith(text.bytes, sandboxes[i]))
            return sandboxes[i];
    return NULL;
}

static void append_package(Buffer *out, const struct sent_text *package) {
    /* The second is what `caller` says of a package without a name. */
    const char *stand_in = sandbox_of(package) ?: package->size == 0 ? "__ANON__::" : NULL;
    if (!stand_in)
        append_identifier(out, package);
    buffer_append_text(out, stand_in ?: "::");
}

static void append_function(Buffer *out, const struct name_record *record) {
    const struct sent_text *function = &record->texts[SENT_FUNCTION];
    if (function->width == PERL_TOP_LEVEL || function->width == PERL_SORT_BLOCK) {
        buffer_append_text(out, function->width == PERL_TOP_LEVEL ? "<top level>" : "<sort block>");
        return;
    }
    append_package(out, &record->texts[SENT_HINT]);
    append_identifier(out, function);
}

void perl_describe(const struct name_record *record, Buffer *name, Buffer *file) {
    Text path = text_of(&record->texts[SENT_FILE]);
    const char *slash = strrchr(path.bytes, '/');
    bool is_eval = streq(path.bytes, PERL_EVAL_FILE);
    append_function(name, record);
    buffer_printf(name, " (%s)", is_eval ? "eval" : slash ? slash + 1 : path.bytes);
    buffer_printf(file, "%s%s", record->texts[SENT_FILE].is_cut ? NAME_CUT : "",
                  is_eval ? EVAL_PATH : path.bytes);
}

/* The first that matches a path counts. */
static const struct {
    const char *pattern;
    FrameOrigin origin;
} places[] = {
    {"*/site_perl/*", ORIGIN_PACKAGE},
    {"*/vendor_perl/*", ORIGIN_PACKAGE},
    {"*/core_perl/*", ORIGIN_RUNTIME},
    /* Debian's */
    {"/usr/local/*/perl/5.*", ORIGIN_PACKAGE},
    {"/usr/*/perl/5.*", ORIGIN_RUNTIME},
    {"/usr/lib/*/perl-base/*", ORIGIN_RUNTIME},
    /* Those of a build from source, as by perlbrew or plenv */
    {"*/lib/perl5/5.*", ORIGIN_RUNTIME},
    {"*/lib/5.[0-9][0-9].*", ORIGIN_RUNTIME},
    /* A distribution's packages, and those of local::lib and Carton */
    {"/usr/*/perl5/*", ORIGIN_PACKAGE},
    {"*/lib/perl5/*", ORIGIN_PACKAGE},
    {"*.pl", ORIGIN_APP},
    {"/usr/bin/*", ORIGIN_PACKAGE},
    {"*local/bin/*", ORIGIN_PACKAGE},
    /* Mostly the accessors and constructors that packages generate */
    {EVAL_PATH, ORIGIN_PACKAGE},
};

static bool is_interpreter(const char *module) {
    const char *version = startswith(module, "libperl") ?: startswith(module, "perl");
    return version && (!*version || *version == '.' || isdigit((unsigned char)*version));
}

FrameOrigin perl_origin(const Frame *frame) {
    if (frame->kind == FRAME_NATIVE && frame->module && is_interpreter(frame->module))
        return ORIGIN_RUNTIME;
    if (frame->kind != FRAME_PERL)
        return ORIGIN_UNKNOWN;
    if (!frame->source_file)
        return ORIGIN_PACKAGE; /* which shows only where nothing is known to be the program's */
    for (size_t i = 0; i < ELEMENTSOF(places); i++)
        if (fnmatch(places[i].pattern, frame->source_file, 0) == 0)
            return places[i].origin;
    return ORIGIN_APP;
}
