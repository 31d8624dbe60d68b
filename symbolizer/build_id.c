#include "symbolizer/build_id.h"

#include <stdio.h>

bool build_id_is_hex(const char *build_id) {
    return build_id[strspn(build_id, "0123456789abcdef")] == 0;
}

int build_id_debug_path(const char *build_id, const char *folder, char *path, size_t size) {
    if (strlen(build_id) < 4 || !build_id_is_hex(build_id))
        return -EINVAL;
    int length = snprintf(path, size, "%s/.build-id/%.2s/%s.debug", folder, build_id, build_id + 2);
    return (size_t)length < size ? 0 : -ENAMETOOLONG;
}
