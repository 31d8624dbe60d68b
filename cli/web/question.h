/* The parameters of one call of the API, parsed and checked. */
#pragma once

#include "report/calls.h"
#include "report/diff.h"
#include "report/source_file.h"
#include "report/time_zone.h"

/* What a route takes besides the selection and the zone. */
typedef enum Takes {
    TAKES_BY = 1 << 0,
    TAKES_STEPS = 1 << 1, /* step, steps and series */
    TAKES_BASE = 1 << 2,  /* base-* and normalize */
    TAKES_INVERTED = 1 << 3,
    TAKES_FUNCTION = 1 << 4, /* function, module and kernel */
    TAKES_LIMIT = 1 << 5,
    TAKES_VIEW = 1 << 6, /* view-since and view-until */
    TAKES_EXACT = 1 << 7,
    TAKES_SEARCH = 1 << 8,
} Takes;

/* Zero where a parameter was not given. */
typedef struct Question {
    Request request;
    Grouping grouping;
    nsec_t step;
    size_t steps, series, limit;
    bool is_diff;
    Normalization normalization;
    bool inverted;
    const char *function, *module, *search; /* borrowed */
    bool has_kernel, kernel;
    Span view;
    TimeZone zone;

    Query query;                /* the server's own; question_resolve() adds the selection */
    SourcePlaces source_places; /* likewise the server's */
} Question;

void question_clear(Question *question);

/* These fail with -EINVAL and a message that names the parameter. A client never picks a path: the
 * stores and the hooks are those in `query`. */
int question_set(Question *question, unsigned takes, const char *name, const char *value,
                 Error *error);
int question_resolve(Question *question, Error *error);

/* The function that was asked about. Fails with -EDOM if none was. */
int question_function(const Question *question, Frame *ret, CallsIdentity *ret_identity,
                      Error *error);
