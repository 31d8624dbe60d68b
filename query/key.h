/* What samples are selected and grouped by. */
#pragma once

#include "base/buffer.h"
#include "store/record.h"

/* From coarse to fine. Code relies on the order: what a cgroup has, then a process, then a sample.
 */
typedef enum KeyKind {
    KEY_EVENT,
    KEY_HOST,
    KEY_UNIT,
    KEY_CGROUP,
    KEY_CONTAINER, /* the name where it is known, else the id's first 12 digits */
    KEY_POD,
    KEY_USER, /* the name where it is known, else the uid */
    KEY_APP,
    KEY_PROCESS,
    KEY_PID,
    KEY_THREAD,
    KEY_TID,
    KEY_CPU,
    KEY_LABEL,
    KEY_KIND_COUNT,
} KeyKind;

typedef struct Key {
    KeyKind kind;
    const char *label; /* only for KEY_LABEL; borrowed */
} Key;

/* The most keys that one query groups by. */
#define KEYS_MAX 8

/* "unit", "pid" and so on. Any other name, or one that follows "label:", is a label's. */
Key key_from_name(const char *name);
const char *key_name(Key key);

/* Appends the sample's value for the key, or nothing where it has none. */
void key_append_value(Key key, const Sample *sample, Buffer *text);
/* The value of the sample's label, or NULL. */
const char *sample_label(const Sample *sample, const char *key);
