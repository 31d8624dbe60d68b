/* What the keys of a line of jsonl mean, and which values they may have. */
#pragma once

#include "formats/jsonl.h"
#include "report/json.h"

/* In the order that the writer has them. */
/* clang-format off */
#define JSONL_KEYS(X)                                                                              \
    X(time) X(event) X(value) X(pid) X(tid) X(cpu) X(process) X(thread) X(cgroup) X(host) X(app)   \
    X(user) X(uid) X(parent_pid) X(namespace_pid) X(process_start) X(executable) X(command_line)   \
    X(pod) X(pod_namespace) X(container_name) X(value_unit) X(shape) X(time_fraction) X(period)    \
    X(count) X(duration) X(merged) X(labels) X(stack) X(frames)
/* clang-format on */

typedef enum JsonlKey {
#define X(name) KEY_##name,
    JSONL_KEYS(X)
#undef X
    JSONL_KEY_COUNT
} JsonlKey;

extern const char *const jsonl_key_names[JSONL_KEY_COUNT];

/* A line's values, each NULL where its key is missing. */
typedef struct JsonlValues {
    json_t *of[JSONL_KEY_COUNT];
    /* If not NULL, what "stack" and "frames" have already been found to hold. */
    Frame *const *stack;
    size_t depth;
} JsonlValues;

typedef struct JsonlParser JsonlParser;

/* NULL without memory; free() frees it. */
JsonlParser *jsonl_parser_new(void);
/* The sample lasts as long as the values, and until the next call. */
int jsonl_parse_sample(JsonlParser *parser, const JsonlValues *values, const Sample **ret,
                       Error *error);
/* From an item of "stack", and one of "frames" or NULL. Returns false if they make no frame. */
bool jsonl_parse_frame(const json_t *name, json_t *detail, Frame *ret);
