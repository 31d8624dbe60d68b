/* Perl as a runtime. BPF captures and names its frames, so an instance is needed only to capture a
 * thread that was already waiting. */
#include "runtimes/perl/frame_name.h"
#include "runtimes/perl/inspect.h"
#include "runtimes/perl/versions.h"
#include "runtimes/plain_instance.h"

static bool has_file_name(const char *module) {
    return streq(module, "perl") || startswith(module, "perl5") || startswith(module, "libperl.");
}

static int lay_out(const RuntimeFile *file, CaptureLayout *ret, Error *error) {
    struct perl_layout layout;
    int r = perl_lay_out(file->facts, file->bias, &layout, error);
    if (r >= 0)
        memcpy(ret->words, &layout, sizeof(layout));
    return r;
}

static int attach(const RuntimeTarget *target, const RuntimeFile *file, Instance **ret,
                  Error *error) {
    return plain_instance_attach(lay_out, target, file, ret, error);
}

const RuntimeOps perl_ops = {
    .name = "perl",
    .consequence = "Perl subs have no names",
    .remedy = "Run it on a stable release from 5.32 to 5.44, with numbers of the usual size.",
    .has_file_name = has_file_name,
    .inspect = perl_inspect,
    .title = perl_title,
    .origin = perl_origin,
    .captured_kind = FRAME_PERL,
    .links_before_loop = true,
    .lay_out = lay_out,
    .describe = perl_describe,
    .attach = attach,
    .refresh = plain_instance_refresh,
    .detach = plain_instance_free,
};
