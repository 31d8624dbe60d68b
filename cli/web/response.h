/* Sends HTTP responses, each with the headers that confine the page. */
#pragma once

#include "base/embedded.h"
#include "cli/web/http_library.h"
#include "cli/web/reply.h"

/* The result is for libmicrohttpd: MHD_NO closes the connection. */
enum MHD_Result respond_with_asset(Connection *connection, const EmbeddedFile *asset);
/* Takes what it sends out of `reply`. */
enum MHD_Result respond_with_reply(Connection *connection, unsigned status, Reply *reply);
/* {"error": message}, or just the message where a browser would show the answer as a page. */
enum MHD_Result respond_with_error(Connection *connection, unsigned status, const char *message);
