#include "formats/otlp/writer.h"

#include "base/units.h"
#include "formats/otlp/profiles.h"
#include "formats/otlp/resource.h"
#include "query/stream.h"

/* The file is one message, which its writer and its reader both hold in memory. */
#define MAX_SIZE (128 * MIB)

typedef struct Writer {
    Otlp *otlp;
    Buffer resource;
} Writer;

static void writer_clear(Writer *writer) {
    otlp_free(writer->otlp);
    buffer_clear(&writer->resource);
}

static int add_sample(void *context, const Sample *sample) {
    Writer *writer = context;
    if (sample->event->shape == SHAPE_GAUGE)
        return -EDOM;
    writer->resource.bytes.count = 0;
    otlp_resource_append(sample, false, &writer->resource);
    const char *resource = buffer_text(&writer->resource);
    int r = resource ? otlp_add(writer->otlp, resource, sample) : -ENOMEM;
    return r >= 0 && otlp_size(writer->otlp) > MAX_SIZE ? -EMSGSIZE : r;
}

int otlp_write(const Query *query, FILE *file, Coverage *ret, Error *error) {
    CLEANUP(writer_clear) Writer writer = {0};
    if (otlp_new(&writer.otlp) < 0)
        return error_out_of_memory(error);
    int r = query_samples(query, add_sample, &writer, ret, error);
    if (r == -EDOM)
        return error_set(error, r,
                         "OTLP profiles hold no levels, such as of memory; select events with "
                         "stacks, as in --event cpu --event off-cpu");
    if (r == -EMSGSIZE)
        return error_set(error, -EDOM,
                         "the OTLP message would be over %s; select less, or send it in parts with "
                         "'retroprof push --protocol otlp'",
                         format_size(MAX_SIZE).text);
    CLEANUP(buffer_clear) Buffer message = {0};
    if (r >= 0 && (otlp_encode(writer.otlp, "", &message) < 0 || buffer_write(&message, file) < 0))
        return error_out_of_memory(error);
    return r;
}
