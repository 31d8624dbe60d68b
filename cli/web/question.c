#include "cli/web/question.h"

#include "base/units.h"
#include "query/timeline.h"
#include "report/time_parse.h"

#define MAX_SERIES 64
#define MAX_ROWS 100000

typedef struct Parameter {
    const char *name;
    Takes group; /* 0 for every route */
    /* The error says what was expected. */
    int (*parse)(Question *question, const char *value, Error *error);
} Parameter;

static int parse_count(const char *value, size_t max, size_t *ret, Error *error) {
    uint64_t count;
    if (parse_unsigned(value, max, &count) < 0 || count == 0)
        return error_set(error, -EINVAL, "expected a number from 1 to %zu", max);
    *ret = count;
    return 0;
}

static int parse_by(Question *question, const char *value, Error *error) {
    int r = grouping_add(&question->grouping, value, error);
    if (r >= 0 && question->grouping.code != CODE_KEY_NONE)
        return error_set(error, -EINVAL, "expected keys of samples, such as app or thread");
    return r;
}

static int parse_step(Question *question, const char *value, Error *error) {
    nsec_t *step = &question->step;
    if (parse_span(value, step) < 0 || *step <= 0 || *step % NSEC_PER_MSEC != 0)
        return error_set(error, -EINVAL, "expected whole milliseconds, such as 20ms or 5min");
    return 0;
}

static int parse_steps(Question *question, const char *value, Error *error) {
    return parse_count(value, TIMELINE_MAX_STEPS, &question->steps, error);
}

static int parse_series(Question *question, const char *value, Error *error) {
    return parse_count(value, MAX_SERIES, &question->series, error);
}

static int parse_limit(Question *question, const char *value, Error *error) {
    return parse_count(value, MAX_ROWS, &question->limit, error);
}

static int parse_normalize(Question *question, const char *value, Error *error) {
    return normalization_parse(value, &question->normalization, error);
}

static int parse_flag(const char *value, bool *ret, Error *error) {
    return parse_boolean(value, ret) < 0 ? error_set(error, -EINVAL, "expected true or false") : 0;
}

static int parse_inverted(Question *question, const char *value, Error *error) {
    return parse_flag(value, &question->inverted, error);
}

static int parse_exact(Question *question, const char *value, Error *error) {
    return parse_flag(value, &question->query.is_exact, error);
}

static int parse_search(Question *question, const char *value, Error *error) {
    question->search = value;
    return 0;
}

static int parse_function(Question *question, const char *value, Error *error) {
    question->function = value;
    return 0;
}

static int parse_module(Question *question, const char *value, Error *error) {
    question->module = value;
    return 0;
}

static int parse_kernel(Question *question, const char *value, Error *error) {
    question->has_kernel = true;
    return parse_flag(value, &question->kernel, error);
}

static int parse_view_since(Question *question, const char *value, Error *error) {
    return time_parse_absolute(value, &question->view.since, error);
}

static int parse_view_until(Question *question, const char *value, Error *error) {
    return time_parse_absolute(value, &question->view.until, error);
}

static int parse_zone(Question *question, const char *value, Error *error) {
    time_zone_clear(&question->zone);
    return time_zone_parse(value, &question->zone, error);
}

static const Parameter parameters[] = {
    {"by", TAKES_BY, parse_by},
    {"step", TAKES_STEPS, parse_step},
    {"steps", TAKES_STEPS, parse_steps},
    {"series", TAKES_STEPS, parse_series},
    {"limit", TAKES_LIMIT, parse_limit},
    {"normalize", TAKES_BASE, parse_normalize},
    {"inverted", TAKES_INVERTED, parse_inverted},
    {"exact", TAKES_EXACT, parse_exact},
    {"search", TAKES_SEARCH, parse_search},
    {"function", TAKES_FUNCTION, parse_function},
    {"module", TAKES_FUNCTION, parse_module},
    {"kernel", TAKES_FUNCTION, parse_kernel},
    {"view-since", TAKES_VIEW, parse_view_since},
    {"view-until", TAKES_VIEW, parse_view_until},
    {"zone", 0, parse_zone},
};

void question_clear(Question *question) {
    request_clear(&question->request);
    time_zone_clear(&question->zone);
}

int question_set(Question *question, unsigned takes, const char *name, const char *value,
                 Error *error) {
    const char *of_base = startswith(name, REQUEST_BASE_PREFIX);
    question->is_diff |= of_base || streq(name, "normalize");
    for (const Parameter *known = parameters; known < parameters + ELEMENTSOF(parameters);
         known++) {
        Error reason;
        if (!streq(name, known->name) || (takes & known->group) != known->group)
            continue;
        if (known->parse(question, value, &reason) < 0)
            return error_set(error, -EINVAL, "invalid %s '%.100s': %s", name, value,
                             reason.message);
        return 0;
    }
    bool refused = streq(of_base ?: name, "store") || (of_base && !(takes & TAKES_BASE));
    int r = refused ? -ENOENT : request_set(&question->request, name, value, error);
    return r == -ENOENT ? error_set(error, -EINVAL, "unknown parameter '%.100s'", name) : r;
}

int question_resolve(Question *question, Error *error) {
    question->query.selection = &question->request.selection;
    return request_resolve(&question->request, clock_now(CLOCK_REALTIME), error);
}

int question_function(const Question *question, Frame *ret, CallsIdentity *ret_identity,
                      Error *error) {
    if (isempty(question->function))
        return error_set(error, -EDOM, "the parameter 'function' is missing");
    *ret = (Frame){.name = question->function,
                   .module = question->module,
                   .kind = question->kernel ? FRAME_KERNEL : FRAME_NATIVE};
    *ret_identity = question->module       ? CALLS_AS_IN_TOP
                    : question->has_kernel ? CALLS_AS_IN_DIFF
                                           : CALLS_BY_NAME;
    return 0;
}
