/* A password or a token, from a file of one line. No message quotes it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

typedef struct Credentials {
    const char *line;   /* USER:PASSWORD, or the token */
    const char *secret; /* the password or the token */
    Buffer content;     /* holds both */
} Credentials;

int credentials_read(Credentials *credentials, const char *path, bool with_user, Error *error);
void credentials_clear(Credentials *credentials);

/* Whether `text` may give the secret away, as when a proxy repeats a request's headers. */
bool credentials_show_in(const Credentials *credentials, const char *text);
