/* CRuby as a runtime. BPF captures and names its frames, and Ruby tells the kernel the names of its
 * threads. So an instance only holds the layout: for a walk past YJIT's code, and to capture a
 * thread that was already waiting. */
#include "runtimes/plain_instance.h"
#include "runtimes/ruby/frame_name.h"
#include "runtimes/ruby/inspect.h"
#include "runtimes/ruby/locks.h"
#include "runtimes/ruby/versions.h"

static int lay_out(const RuntimeFile *file, CaptureLayout *ret, Error *error) {
    struct ruby_layout layout;
    int r = ruby_lay_out(file, &layout, error);
    if (r >= 0)
        memcpy(ret->words, &layout, sizeof(layout));
    return r;
}

static int attach(const RuntimeTarget *target, const RuntimeFile *file, Instance **ret,
                  Error *error) {
    return plain_instance_attach(lay_out, target, file, ret, error);
}

static bool has_file_name(const char *module) {
    return startswith(module, "libruby.") || startswith(module, "libruby-");
}

static const char *const idle_functions[] = {"pop (C)", "pop (thread_sync.rb)", "join (C)", NULL};

const RuntimeOps ruby_ops = {
    .name = "ruby",
    .consequence = "Ruby methods have no names",
    .steps = true,
    .has_file_name = has_file_name,
    .inspect = ruby_inspect,
    .title = ruby_title,
    .takes_lock = ruby_takes_lock,
    .origin = ruby_frame_origin,
    .idle_functions = idle_functions,
    .captured_kind = FRAME_RUBY,
    .links_before_loop = true,
    .lay_out = lay_out,
    .describe = ruby_describe,
    .attach = attach,
    .refresh = plain_instance_refresh,
    .detach = plain_instance_free,
};
