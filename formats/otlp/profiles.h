/* Encodes samples as one message of OpenTelemetry's profiles, with a profile for each resource and
 * event. The message is a file's content and a request's body alike. */
#pragma once

#include "base/buffer.h"
#include "store/record.h"

typedef struct Otlp Otlp;

int otlp_new(Otlp **ret);
void otlp_free(Otlp *otlp);
DEFINE_CLEANUP(Otlp *, otlp_free)

/* `resource` is from otlp_resource_append(). */
int otlp_add(Otlp *otlp, const char *resource, const Sample *sample);

/* How many samples it holds, and about how many bytes they encode to. */
size_t otlp_sample_count(const Otlp *otlp);
size_t otlp_size(const Otlp *otlp);

/* Appends the message. `labels`, as "KEY=VALUE\n" lines, are added to every resource. */
int otlp_encode(const Otlp *otlp, const char *labels, Buffer *message);
