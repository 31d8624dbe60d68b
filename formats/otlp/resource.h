/* What OpenTelemetry calls a resource: the host, service and container that samples belong to.
 * It is kept as "KEY=VALUE\n" lines of printable text. */
#pragma once

#include "base/buffer.h"
#include "store/record.h"

/* With `as_other`, it has only the host and the service SERVICE_OTHER. */
void otlp_resource_append(const Sample *sample, bool as_other, Buffer *lines);

/* Whether otlp_resource_append() may write this key. */
bool otlp_resource_has_key(const char *key);

/* Appends the lines to a Resource message, as its attributes. */
void otlp_resource_encode(const char *lines, Buffer *message);
