#include "cli/web/http_library.h"

HttpLibrary http;

int http_library_load(Error *error) {
    const LibrarySymbol symbols[] = {
        LIBRARY_SYMBOL(http, MHD_start_daemon),
        LIBRARY_SYMBOL(http, MHD_stop_daemon),
        LIBRARY_SYMBOL(http, MHD_get_connection_info),
        LIBRARY_SYMBOL(http, MHD_get_connection_values_n),
        LIBRARY_SYMBOL(http, MHD_lookup_connection_value),
        LIBRARY_SYMBOL(http, MHD_create_response_from_buffer),
        LIBRARY_SYMBOL(http, MHD_create_response_from_fd64),
        LIBRARY_SYMBOL(http, MHD_add_response_header),
        LIBRARY_SYMBOL(http, MHD_queue_response),
        LIBRARY_SYMBOL(http, MHD_destroy_response),
        {0},
    };
    return library_load("libmicrohttpd.so.12", symbols, error);
}
