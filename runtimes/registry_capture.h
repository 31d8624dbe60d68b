/* The interpreters' captures, compiled for BPF and for the daemon. walk/capture_steps.h says what
 * to define first. An interpreter NAME is called by this name, with its layout in `capture.state`:
 *
 *   int NAME_capture(walk_ref ref);   pushes its words, and returns an enum capture_status
 *
 * A guest is an interpreter that runs as a stepper's code. Its layout is a part of that one's, in
 * `step_state`, and it also has:
 *
 *   bool NAME_is_present(const struct walk *walk); */
#pragma once

#include "runtimes/jruby/capture.h"
#include "runtimes/perl/capture.h"
#include "runtimes/php/capture.h"
#include "runtimes/python/capture.h"
#include "runtimes/registry_ids.h"
#include "runtimes/ruby/capture.h"

#define FOR_EACH_INTERPRETER(X) \
    X(RUNTIME_PYTHON, python) X(RUNTIME_PHP, php) X(RUNTIME_RUBY, ruby) X(RUNTIME_PERL, perl)
#define FOR_EACH_GUEST(X) X(RUNTIME_JRUBY, jruby)

WALK_INLINE __u8 find_guest(const struct walk *walk) {
#define FIND(id, name)           \
    if (name##_is_present(walk)) \
        return id;
    FOR_EACH_GUEST(FIND)
    return RUNTIME_NONE;
}

WALK_INLINE void capture_frames(walk_ref ref, struct walk *walk, __u8 runtime) {
    walk->sample.capture.runtime = runtime;
#define CAPTURE(id, name) \
    if (runtime == (id))  \
        walk->sample.capture.status = name##_capture(ref);
    FOR_EACH_INTERPRETER(CAPTURE)
    FOR_EACH_GUEST(CAPTURE)
}
