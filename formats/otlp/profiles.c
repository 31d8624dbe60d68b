/* The process and the thread are attributes of each sample, not of the resource, so that a host
 * with many short processes still has few profiles.
 *
 * Each Sample message has one value and one time. The format allows several, but Pyroscope takes
 * those for the values of several sample types, and refuses the profile. */
#include "formats/otlp/profiles.h"

#include <xxhash.h>

#include "base/protobuf.h"
#include "formats/otlp/dictionary.h"
#include "formats/otlp/fields.h"
#include "formats/otlp/resource.h"
#include "formats/service_name.h"

/* `type` and `unit` are indexes of strings. */
typedef struct ProfileKey {
    uint32_t resource, type, unit;
} ProfileKey;

typedef struct OtlpProfile {
    Buffer samples; /* encoded */
    Span span;
    nsec_t period;
} OtlpProfile;

struct Otlp {
    OtlpDictionary dictionary;
    Table resources; /* their lines */
    Table profiles;  /* ProfileKey -> OtlpProfile */
    size_t sample_count, sample_bytes;
    Buffer text, list, sample; /* scratch */
};

int otlp_new(Otlp **ret) {
    Otlp *otlp = calloc(1, sizeof(*otlp));
    if (!otlp)
        return -ENOMEM;
    otlp_dictionary_init(&otlp->dictionary);
    otlp->resources = STRING_TABLE();
    otlp->profiles = TABLE_OF(ProfileKey, OtlpProfile);
    *ret = otlp;
    return 0;
}

void otlp_free(Otlp *otlp) {
    if (!otlp)
        return;
    for (size_t i = 0; i < otlp->profiles.count; i++)
        buffer_clear(&((OtlpProfile *)table_value(&otlp->profiles, i))->samples);
    otlp_dictionary_clear(&otlp->dictionary);
    table_clear(&otlp->resources);
    table_clear(&otlp->profiles);
    buffer_clear(&otlp->text);
    buffer_clear(&otlp->list);
    buffer_clear(&otlp->sample);
    free(otlp);
}

static void list_text(Otlp *otlp, const char *key, const char *value) {
    if (!isempty(value))
        buffer_uleb(&otlp->list, otlp_text_attribute(&otlp->dictionary, key, value));
}

static void list_number(Otlp *otlp, const char *key, uint64_t value) {
    buffer_uleb(&otlp->list, otlp_number_attribute(&otlp->dictionary, key, value));
}

static void list_process(Otlp *otlp, const ProcessInfo *process) {
    const char *slash = process->executable ? strrchr(process->executable, '/') : NULL;
    list_number(otlp, "process.pid", process->pid);
    list_text(otlp, "process.executable.name", slash ? slash + 1 : process->name);
    list_text(otlp, "process.executable.path", process->executable);
    list_text(otlp, "process.owner", process->user);
    list_text(otlp, "retroprof.app", service_app_of(process));
}

static void list_attributes(Otlp *otlp, const Sample *sample) {
    if (sample->process)
        list_process(otlp, sample->process);
    list_text(otlp, "process.linux.cgroup", sample->cgroup ? sample->cgroup->path : NULL);
    if (sample->tid != 0 && sample->tid != ID_UNKNOWN)
        list_number(otlp, "thread.id", sample->tid);
    list_text(otlp, "thread.name", sample->thread);
    if (sample->cpu != ID_UNKNOWN)
        list_number(otlp, "cpu.logical_number", sample->cpu);
    if (sample->merged > 1)
        list_number(otlp, "retroprof.merged", sample->merged);
    for (size_t i = 0; i < sample->label_count; i++) {
        otlp->text.bytes.count = 0;
        buffer_printf(&otlp->text, "retroprof.label.%s", sample->labels[i].key ?: "");
        list_text(otlp, buffer_text(&otlp->text), sample->labels[i].value);
    }
}

/* A type's name has '_' for '-', as in pprof. */
static uint32_t intern_type(Otlp *otlp, const char *event) {
    otlp->text.bytes.count = 0;
    for (; *event; event++)
        buffer_u8(&otlp->text, *event == '-' ? '_' : *event);
    return otlp_string(&otlp->dictionary, buffer_text(&otlp->text));
}

static OtlpProfile *find_profile(Otlp *otlp, const char *resource, const EventType *event) {
    ssize_t index = table_intern(&otlp->resources, resource);
    ProfileKey key = {index, intern_type(otlp, event->name)};
    key.unit = otlp_string(&otlp->dictionary, event->unit);
    return index < 0 ? NULL : table_ensure(&otlp->profiles, &key);
}

int otlp_add(Otlp *otlp, const char *resource, const Sample *sample) {
    OtlpProfile *profile = find_profile(otlp, resource, sample->event);
    if (!profile)
        return -ENOMEM;
    size_t size_before = profile->samples.bytes.count;
    Span span = {sample->time, sample->time + MAX(sample->duration, 1)};
    profile->span = (Span){size_before > 0 ? MIN(profile->span.since, span.since) : span.since,
                           MAX(profile->span.until, span.until)};
    if (sample->event->period > 0)
        profile->period = MIN(profile->period ?: INT64_MAX, sample->event->period);

    protobuf_number(&otlp->sample, SAMPLE_STACK,
                    otlp_stack(&otlp->dictionary, sample->stack, sample->depth));
    list_attributes(otlp, sample);
    protobuf_move(&otlp->sample, SAMPLE_ATTRIBUTES, &otlp->list);
    buffer_uleb(&otlp->list, sample->value);
    protobuf_move(&otlp->sample, SAMPLE_VALUES, &otlp->list);
    buffer_u64(&otlp->list, sample->time);
    protobuf_move(&otlp->sample, SAMPLE_TIMESTAMPS, &otlp->list);
    protobuf_move(&profile->samples, PROFILE_SAMPLES, &otlp->sample);

    otlp->sample_count++;
    otlp->sample_bytes += profile->samples.bytes.count - size_before;
    return profile->samples.failed || otlp->text.failed || otlp->dictionary.message.failed ? -ENOMEM
                                                                                           : 0;
}

size_t otlp_sample_count(const Otlp *otlp) {
    return otlp->sample_count;
}

size_t otlp_size(const Otlp *otlp) {
    return otlp->dictionary.message.bytes.count + otlp->sample_bytes;
}

static void put_value_type(Buffer *message, unsigned field, const ProfileKey *key) {
    CLEANUP(buffer_clear) Buffer type = {0};
    protobuf_number(&type, VALUE_TYPE_TYPE, key->type);
    protobuf_number(&type, VALUE_TYPE_UNIT, key->unit);
    protobuf_move(message, field, &type);
}

/* The id is a hash of the content, so that a server can know a request that was repeated. */
static void put_profile(Buffer *message, const ProfileKey *key, const OtlpProfile *profile,
                        uint64_t context_hash) {
    CLEANUP(buffer_clear) Buffer fields = {0};
    put_value_type(&fields, PROFILE_SAMPLE_TYPE, key);
    buffer_append(&fields, profile->samples.bytes.items, profile->samples.bytes.count);
    buffer_uleb(&fields, PROFILE_TIME << 3 | PROTOBUF_WIRE_FIXED64);
    buffer_u64(&fields, profile->span.since);
    protobuf_number(&fields, PROFILE_DURATION, profile->span.until - profile->span.since);
    put_value_type(&fields, PROFILE_PERIOD_TYPE, key);
    protobuf_number(&fields, PROFILE_PERIOD, MAX(profile->period, 1));
    XXH128_hash_t id = XXH3_128bits_withSeed(fields.bytes.items, fields.bytes.count, context_hash);
    protobuf_bytes(&fields, PROFILE_ID, &id, sizeof(id));
    protobuf_move(message, SCOPE_PROFILES_PROFILES, &fields);
}

static void put_scope(Buffer *message) {
    CLEANUP(buffer_clear) Buffer scope = {0};
    protobuf_bytes(&scope, SCOPE_NAME, "retroprof", strlen("retroprof"));
    protobuf_bytes(&scope, SCOPE_VERSION, RETROPROF_VERSION, strlen(RETROPROF_VERSION));
    protobuf_move(message, SCOPE_PROFILES_SCOPE, &scope);
}

int otlp_encode(const Otlp *otlp, const char *labels, Buffer *message) {
    const Buffer *dictionary = &otlp->dictionary.message;
    uint64_t dictionary_hash = XXH3_64bits(dictionary->bytes.items, dictionary->bytes.count);
    CLEANUP(buffer_clear) Buffer outer = {0};
    CLEANUP(buffer_clear) Buffer inner = {0};
    for (size_t i = 0; i < otlp->profiles.count; i++) {
        const ProfileKey *key = table_key(&otlp->profiles, i);
        otlp_resource_encode(table_key(&otlp->resources, key->resource), &inner);
        otlp_resource_encode(labels, &inner);
        uint64_t hash = XXH3_64bits_withSeed(inner.bytes.items, inner.bytes.count, dictionary_hash);
        protobuf_move(&outer, RESOURCE_PROFILES_RESOURCE, &inner);
        put_scope(&inner);
        put_profile(&inner, key, table_value(&otlp->profiles, i), hash);
        protobuf_move(&outer, RESOURCE_PROFILES_SCOPE_PROFILES, &inner);
        protobuf_move(message, DATA_RESOURCE_PROFILES, &outer);
    }
    protobuf_bytes(message, DATA_DICTIONARY, dictionary->bytes.items, dictionary->bytes.count);
    return message->failed || dictionary->failed ? -ENOMEM : 0;
}
