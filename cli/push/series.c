#include "cli/push/series.h"

#include <stdio.h>

#include "base/text.h"
#include "formats/otlp/resource.h"
#include "formats/service_name.h"
#include "query/key.h"

/* Before escaping, which can make a value four times as long. */
#define VALUE_MAX 256

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

typedef struct Name {
    char text[VALUE_MAX];
} Name;

static const char *const own_labels[] = {"service_name", "app", "namespace"};
static const char *const sample_labels[] = {"state", "operation", "device"};
static const char *const leaf_labels[] = {"class", "file"};

static Name name_of(const char *text, size_t length) {
    Name name;
    (void)snprintf(name.text, sizeof(name.text), "%.*s", (int)MIN(length, VALUE_MAX), text);
    return name;
}

static void append_label(Buffer *lines, const char *key, const char *value) {
    if (isempty(value))
        return;
    buffer_printf(lines, "%s=", key);
    text_append_printable(lines, name_of(value, strlen(value)).text);
    buffer_u8(lines, '\n');
}

static void append_event(Buffer *lines, const char *event) {
    Name name = name_of(event, strlen(event));
    for (char *rest = name.text; *(rest += strspn(rest, LETTERS DIGITS));)
        *rest++ = '_';
    append_label(lines, "__name__", streq(event, "cpu") ? "process_cpu" : name.text);
}

static void append_service(Buffer *lines, const Sample *sample) {
    const CgroupInfo *cgroup = sample->cgroup;
    append_label(lines, "service_name", service_name_of(sample).text);
    append_label(lines, "app", service_app_of(sample->process));
    append_label(lines, "namespace", cgroup ? cgroup->pod_namespace : NULL);
    for (size_t i = 0; i < ELEMENTSOF(sample_labels); i++)
        append_label(lines, sample_labels[i], sample_label(sample, sample_labels[i]));
}

void series_append(const Sample *sample, bool with_host, bool as_other, Buffer *lines) {
    append_event(lines, sample->event->name);
    if (as_other)
        append_label(lines, "service_name", SERVICE_OTHER);
    else
        append_service(lines, sample);
    append_label(lines, "host", with_host ? sample->host : NULL);
}

const char *series_leaf(const Sample *sample) {
    const char *leaf = NULL;
    for (size_t i = 0; isempty(leaf) && i < ELEMENTSOF(leaf_labels); i++)
        leaf = sample_label(sample, leaf_labels[i]);
    return isempty(leaf) ? NULL : leaf;
}

static bool is_among(const char *key, const char *const *keys, size_t count) {
    while (count > 0 && !streq(key, keys[count - 1]))
        count--;
    return count > 0;
}

int series_check_given_label(const char *text, Error *error) {
    size_t length = strspn(text, LETTERS DIGITS "_.");
    if (length == 0 || strchr(DIGITS ".", text[0]) || text[length] != '=' || !text[length + 1])
        return error_set(error, -EINVAL,
                         "expected KEY=VALUE, with a key of letters, digits and '_', such as "
                         "region=eu-west");
    Name key = name_of(text, length);
    if (startswith(key.text, "__") || is_among(key.text, own_labels, ELEMENTSOF(own_labels)) ||
        is_among(key.text, sample_labels, ELEMENTSOF(sample_labels)) ||
        otlp_resource_has_key(key.text))
        return error_set(error, -EINVAL, "the label '%s' is not yours to set", key.text);
    CLEANUP(freep) char *printable = text_printable(text);
    if (!printable)
        return error_out_of_memory(error);
    if (strlen(text) > SERIES_MAX_GIVEN_LENGTH || !streq(printable, text))
        return error_set(error, -EINVAL, "a label is printable UTF-8 of at most %d bytes",
                         SERIES_MAX_GIVEN_LENGTH);
    return 0;
}
