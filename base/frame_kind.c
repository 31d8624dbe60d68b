#include "base/frame_kind.h"

#include <strings.h>

#include "base/macro.h"
#include "base/styles.h"

/* No colour is red, which in a diff means that a frame grew. */
/* clang-format off */
const FrameKindInfo frame_kinds[FRAME_KIND_COUNT] = {
    [FRAME_NATIVE] = {"native", {"native"}, NULL, NULL, {150, 196, 220}},
    [FRAME_KERNEL] = {"kernel", {"kernel"}, "[kernel]", STYLE_YELLOW, {245, 166, 72}},
    [FRAME_JIT] = {"jit", {"jit"}, "[jit]", STYLE_BLUE, {208, 184, 244}},
    [FRAME_JAVA_INTERPRETED] =
        {"java-interpreted", {"java", "interpreted"}, "[java]", STYLE_GREEN, {190, 228, 170}},
    [FRAME_JAVA_COMPILED] =
        {"java-compiled", {"java", "compiled"}, "[java]", STYLE_GREEN, {104, 204, 112}},
    [FRAME_JAVA_INLINED] =
        {"java-inlined", {"java", "inlined"}, "[java]", STYLE_CYAN, {104, 206, 204}},
    [FRAME_JAVA_STUB] = {"java-stub", {"stub"}, "[java]", NULL, {222, 210, 96}},
    [FRAME_RUBY] = {"ruby", {"ruby"}, "[ruby]", STYLE_MAGENTA, {206, 148, 226}},
    [FRAME_MARKER] = {"marker", {"marker"}, NULL, STYLE_DIM, {190, 190, 190}},
    [FRAME_PYTHON] = {"python", {"python"}, "[python]", STYLE_GREEN, {250, 216, 84}},
    [FRAME_JS] = {"js", {"js"}, "[js]", STYLE_GREEN, {166, 214, 72}},
    [FRAME_PHP] = {"php", {"php"}, "[php]", STYLE_GREEN, {160, 160, 232}},
    [FRAME_DOTNET] = {"dotnet", {"dotnet"}, "[dotnet]", STYLE_GREEN, {236, 150, 200}},
    [FRAME_PERL] = {"perl", {"perl"}, "[perl]", STYLE_GREEN, {200, 168, 128}},
};
/* clang-format on */

const char *frame_kind_name(FrameKind kind) {
    return frame_kinds[kind < FRAME_KIND_COUNT ? kind : FRAME_NATIVE].name;
}

int frame_kind_from_name(const char *name) {
    for (int kind = 0; kind < FRAME_KIND_COUNT; kind++)
        if (strcasecmp(name, frame_kinds[kind].name) == 0)
            return kind;
    return strcasecmp(name, "java") == 0 ? FRAME_JAVA_COMPILED : -EINVAL;
}
