/* The runtimes' parts in the unwinder, compiled for BPF and for the daemon. BPF has no function
 * pointers, so a runtime NAME is called by these names.
 *
 * One whose frames lie on the native stack steps through them:
 *
 *   void NAME_begin(walk_ref ref, struct walk *walk);   its layout is in `step_state`
 *   bool NAME_owns(const struct walk *walk);            whether the position is in its code
 *   int NAME_step(walk_ref ref, struct walk *walk);     as unwind_step()
 *   __u64 NAME_stamp(walk_ref ref, struct walk *walk);  for RuntimeOps.check_late_walk
 *
 * One that cannot tell its code by address is asked about all generated code. An interpreter whose
 * capture has the frames of its JIT too uses this only to take the walk past them:
 *
 *   int NAME_pass(walk_ref ref);   as unwind_step(), or WALK_GENERATED_CODE for another's code
 *
 * One that has such frames in its own file too takes all that is CODE_GENERATED or CODE_RUNTIME:
 *
 *   int NAME_step_in_code(walk_ref ref, struct walk *walk);   with `code` filled */
#pragma once

#include "runtimes/hotspot/walk_step.h"
#include "runtimes/v8/walk_step.h"

#ifdef ARCH_ARM64
#include "runtimes/php/walk_pass_arm64.h"
#include "runtimes/ruby/walk_pass_arm64.h"
#define FOR_EACH_PASSER(X) X(RUNTIME_PHP, php) X(RUNTIME_RUBY, ruby)
#else
#include "runtimes/dotnet/walk_step_x86_64.h"
#include "runtimes/php/walk_pass_x86_64.h"
#include "runtimes/ruby/walk_pass_x86_64.h"
#define FOR_EACH_PASSER(X) X(RUNTIME_PHP, php) X(RUNTIME_RUBY, ruby) X(RUNTIME_DOTNET, dotnet)
#endif

#define FOR_EACH_STEPPER(X) X(RUNTIME_HOTSPOT, hotspot)
#define FOR_EACH_CODE_STEPPER(X) X(RUNTIME_V8, v8)

WALK_INLINE void stepper_begin(walk_ref ref, struct walk *walk) {
#define BEGIN(id, name)        \
    if (walk->stepper == (id)) \
        name##_begin(ref, walk);
    FOR_EACH_STEPPER(BEGIN)
}

/* Returns whether a runtime took the step, with this enum walk_status. */
WALK_INLINE bool stepper_step(walk_ref ref, struct walk *walk, int *ret) {
#define STEP(id, name)                                \
    if (walk->stepper == (id) && name##_owns(walk)) { \
        *ret = name##_step(ref, walk);                \
        return true;                                  \
    }
    FOR_EACH_STEPPER(STEP)
    return false;
}

/* For a position in generated code. */
WALK_INLINE int stepper_pass(walk_ref ref, const struct walk *walk) {
#define PASS(id, name)         \
    if (walk->stepper == (id)) \
        return name##_pass(ref);
    FOR_EACH_PASSER(PASS)
    return WALK_GENERATED_CODE;
}

/* The same, once the code is found. */
WALK_INLINE bool stepper_step_in_code(walk_ref ref, struct walk *walk, int *ret) {
#define STEP_IN_CODE(id, name)                                           \
    if (walk->stepper == (id) && code_is_for_stepper(walk->code.kind)) { \
        *ret = name##_step_in_code(ref, walk);                           \
        return true;                                                     \
    }
    FOR_EACH_CODE_STEPPER(STEP_IN_CODE)
    return false;
}

WALK_INLINE __u64 stepper_stamp(walk_ref ref, struct walk *walk) {
#define STAMP(id, name)        \
    if (walk->stepper == (id)) \
        return name##_stamp(ref, walk);
    FOR_EACH_STEPPER(STAMP)
    return 0;
}
