#include "formats/otlp/resource.h"

#include "base/protobuf.h"
#include "base/text.h"
#include "formats/label_lines.h"
#include "formats/otlp/fields.h"
#include "formats/service_name.h"
#include "query/cgroup_path.h"

#define CONTAINER_ID_LENGTH 64

static const char *const keys[] = {"host.name",          "service.name", "container.id",
                                   "k8s.namespace.name", "k8s.pod.name", "k8s.container.name"};

void otlp_resource_append(const Sample *sample, bool as_other, Buffer *lines) {
    const CgroupInfo *cgroup = sample->cgroup && !as_other ? sample->cgroup : &(CgroupInfo){0};
    const ServiceName service = as_other ? (ServiceName){SERVICE_OTHER} : service_name_of(sample);
    PathPiece id = cgroup_path_container(cgroup->path ?: "");
    char container[CONTAINER_ID_LENGTH + 1] = "";
    if (id.length == CONTAINER_ID_LENGTH)
        memcpy(container, id.text, id.length);

    const char *const values[ELEMENTSOF(keys)] = {sample->host, service.text,
                                                  container,    cgroup->pod_namespace,
                                                  cgroup->pod,  cgroup->container_name};
    for (size_t i = 0; i < ELEMENTSOF(keys); i++) {
        if (isempty(values[i]))
            continue;
        buffer_append_text(lines, keys[i]);
        buffer_u8(lines, '=');
        text_append_printable(lines, values[i]);
        buffer_u8(lines, '\n');
    }
}

bool otlp_resource_has_key(const char *key) {
    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        if (streq(key, keys[i]))
            return true;
    return false;
}

void otlp_resource_encode(const char *lines, Buffer *message) {
    CLEANUP(buffer_clear) Buffer pair = {0};
    CLEANUP(buffer_clear) Buffer value = {0};
    for (LabelLine label; label_lines_next(&lines, &label);) {
        protobuf_bytes(&pair, KEY_VALUE_KEY, label.key, label.key_length);
        protobuf_bytes(&value, ANY_VALUE_STRING, label.value, label.value_length);
        protobuf_move(&pair, KEY_VALUE_VALUE, &value);
        protobuf_move(message, RESOURCE_ATTRIBUTES, &pair);
    }
}
