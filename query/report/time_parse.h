/* Times as people and logs write them. Local time follows TZ. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

/* Reads any form that docs/cli.md lists, to the millisecond. `since` is the window's start when
 * `text` is its end, and else NULL: "+5min" and a bare time of day count from there. The error
 * gives the reason and leaves quoting `text` to the caller. */
int time_parse(const char *text, nsec_t now, const nsec_t *since, nsec_t *ret, Error *error);

/* Only "2026-12-24T14:30:05.250Z" and its variants with an offset: what a file may hold. */
int time_parse_absolute(const char *text, nsec_t *ret, Error *error);
