/* Build IDs, as lower-case hex, and the debug files that are filed under them. */
#pragma once

#include "base/macro.h"

#define BUILD_ID_MAX_SIZE 64
#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_MAX_SIZE + 1)

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/* An ID comes from an untrusted file or a recording, and goes into paths and URLs. */
bool build_id_is_hex(const char *build_id);

/* FOLDER/.build-id/ab/cdef.debug. Fails with -EINVAL unless `build_id` is one. */
int build_id_debug_path(const char *build_id, const char *folder, char *path, size_t size);
