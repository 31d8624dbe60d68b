/* What differs between the kinds of server: how samples are grouped and encoded, and what an answer
 * means. Reading the store, bursts, retries and the transport are shared.
 *
 * A request holds one profile. Both protocols take several, but if some of those fail, the answer
 * does not say which. They could then be neither counted nor sent again. */
#pragma once

#include "base/buffer.h"
#include "store/record.h"

/* The samples of one series in a short span of time. */
typedef struct PushProfile {
    const char *series; /* see append_series(); the profiles of a series share the pointer */
    EventType event;
    Span window;
    uint64_t samples;
    void *content; /* the protocol's own; NULL at first */
} PushProfile;

/* Pyroscope's limits are on these, also where a Collector passes the profile on. */
typedef struct PushSize {
    size_t stacks, bytes;
} PushSize;

typedef struct Answer {
    long status;
    const char *content_type; /* or NULL */
    int64_t retry_after;      /* in seconds, or 0 */
    size_t size;
    char body[1024]; /* how it starts */
} Answer;

/* What an answer's body adds to its status. */
typedef struct Remark {
    bool is_refusal; /* of this profile, for good */
    char text[256];
} Remark;

typedef struct Protocol {
    const char *name;
    int number;       /* in the state file */
    const char *path; /* added to the URL */
    const char *headers[2];
    const char *wrong_url; /* the remedy, where the URL leads to something else */
    /* How many are read into memory at once. Each may need a profile of its own. */
    size_t round_samples;

    /* Appends "KEY=VALUE\n" lines that tell the sample's series, which is of one event, from all
     * others. With `as_other`, its service is SERVICE_OTHER. */
    void (*append_series)(const Sample *sample, bool with_host, bool as_other, Buffer *lines);
    int (*add)(PushProfile *profile, const Sample *sample);
    /* Only after add() has succeeded. */
    PushSize (*size)(const PushProfile *profile);
    /* Appends the request's body, and tells its size as a server's rate limit counts it: before
     * compression. `labels` are the user's, as "KEY=VALUE\n" lines. */
    int (*encode)(const PushProfile *profile, const char *labels, Buffer *body, size_t *ret_size);
    void (*clear)(PushProfile *profile);
    /* `remark` starts out with the body as its text. */
    void (*read_answer)(const Answer *answer, Remark *remark);
} Protocol;

extern const Protocol protocol_pyroscope, protocol_otlp;
