/* A connection to Pyroscope, through libcurl. Credentials are read for each request, so that they
 * can be replaced. */
#pragma once

#include "cli/push/protocol.h"

/* Strings are borrowed. Of those, all but `url` may be NULL. */
typedef struct PyroscopeConfig {
    const char *url;
    const char *tenant;
    const char *basic_auth_file, *bearer_token_file;
    const char *ca_file, *cert_file, *key_file;
    /* Asked about once a second during a request: true abandons it. pyroscope_new() needs it. */
    bool (*abandon)(void);
} PyroscopeConfig;

/* Checks what is set, as far as that needs no file or server. */
int pyroscope_check_config(const PyroscopeConfig *config, Error *error);

typedef struct Pyroscope Pyroscope;

int pyroscope_new(const PyroscopeConfig *config, Pyroscope **ret, Error *error);
void pyroscope_free(Pyroscope *client);
DEFINE_CLEANUP(Pyroscope *, pyroscope_free)

/* Sends one gzipped pprof. `labels` is "KEY=VALUE\n" lines. */
Reply pyroscope_push(Pyroscope *client, const char *labels, const Buffer *profile);
