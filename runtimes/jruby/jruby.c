/* JRuby's interpreter as a runtime. It is a guest of HotSpot, whose instance serves for both. */
#include "base/cursor.h"
#include "runtimes/hotspot/java_name.h"
#include "runtimes/jruby/loops.h"
#include "runtimes/jruby/ruby_name.h"
#include "runtimes/name_text.h"

static const char *append_sent(Buffer *out, const struct sent_text *text) {
    uint16_t units[SENT_TEXT_SIZE];
    size_t count = 0, width = text->width == 1 ? 1 : 2;
    Cursor bytes = cursor_of(text->bytes, MIN(text->size, SENT_TEXT_SIZE));
    while (cursor_left(&bytes) >= width)
        units[count++] = cursor_uint(&bytes, width) ?: 0xfffd;
    if (text->is_cut)
        buffer_append_text(out, NAME_CUT);
    java_name_utf16(out, units, count);
    return buffer_text(out) ?: "";
}

/* Only the loop that runs a frame tells whether it is a method, a block or a class's body. */
static void describe(const struct name_record *record, Buffer *name, Buffer *file) {
    CLEANUP(buffer_clear) Buffer sent = {0};
    const char *scope = append_sent(&sent, &record->texts[SENT_FUNCTION]);
    append_sent(file, &record->texts[SENT_FILE]);
    /* The first two are JRuby 1.7's. */
    if (streq(scope, "__singleton__"))
        scope = RUBY_SINGLETON_CLASS;
    else if (streq(scope, "(root)") || isempty(scope))
        scope = RUBY_TOP_LEVEL;
    ruby_name_decode(name, scope);
}

const RuntimeOps jruby_ops = {
    .name = "jruby",
    .consequence = "Ruby that JRuby still interprets has no names",
    .remedy = "Every collector but ZGC can be read; for a new JRuby or JDK, upgrade retroprof.",
    .captured_kind = FRAME_RUBY,
    .describe = describe,
    .name_loops = jruby_name_loops,
};
