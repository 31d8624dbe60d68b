#include "symbolizer/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <stdatomic.h>

#include "base/library.h"
#include "base/log.h"

typedef struct Debuginfod {
    LIBRARY_FUNCTION(debuginfod_begin);
    LIBRARY_FUNCTION(debuginfod_find_debuginfo);
    LIBRARY_FUNCTION(debuginfod_end);
} Debuginfod;

static int load(Debuginfod *library) {
    static atomic_bool warned;
    const LibrarySymbol symbols[] = {
        LIBRARY_SYMBOL(*library, debuginfod_begin),
        LIBRARY_SYMBOL(*library, debuginfod_find_debuginfo),
        LIBRARY_SYMBOL(*library, debuginfod_end),
        {0},
    };
    Error error;
    int r = library_load("libdebuginfod.so.1", symbols, &error);
    if (r < 0 && !atomic_exchange(&warned, true))
        log_warning("DEBUGINFOD_URLS is ignored: %s", error.message);
    return r;
}

int debuginfod_fetch(const char *build_id) {
    Debuginfod library;
    if (isempty(getenv(DEBUGINFOD_URLS_ENV_VAR)) || load(&library) < 0)
        return -ENOSYS;
    debuginfod_client *client = library.debuginfod_begin();
    if (!client)
        return -ENOMEM;
    int fd = library.debuginfod_find_debuginfo(client, (const uint8_t *)build_id, 0, NULL);
    library.debuginfod_end(client);
    return fd;
}
