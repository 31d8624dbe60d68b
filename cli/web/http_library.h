/* libmicrohttpd, loaded when a server starts. Linked, it and its TLS libraries would add some
 * milliseconds to the start of every verb. */
#pragma once

#include <microhttpd.h>

#include "base/library.h"

typedef struct MHD_Connection Connection;

typedef struct HttpLibrary {
    LIBRARY_FUNCTION(MHD_start_daemon);
    LIBRARY_FUNCTION(MHD_stop_daemon);
    LIBRARY_FUNCTION(MHD_get_connection_info);
    LIBRARY_FUNCTION(MHD_get_connection_values_n);
    LIBRARY_FUNCTION(MHD_lookup_connection_value);
    LIBRARY_FUNCTION(MHD_create_response_from_buffer);
    LIBRARY_FUNCTION(MHD_create_response_from_fd64);
    LIBRARY_FUNCTION(MHD_add_response_header);
    LIBRARY_FUNCTION(MHD_queue_response);
    LIBRARY_FUNCTION(MHD_destroy_response);
} HttpLibrary;

extern HttpLibrary http;

/* Fills in `http`. Call it before any thread uses that. */
int http_library_load(Error *error);
