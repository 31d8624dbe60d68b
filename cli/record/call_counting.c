#include "cli/record/call_counting.h"

#include <strings.h>

#include "base/log.h"

#define POLL_INTERVAL (5 * NSEC_PER_MSEC)

/* A name may have commas within brackets, as a template has. */
static size_t item_length(const char *list) {
    size_t length = 0;
    for (int depth = 0; list[length] && (list[length] != ',' || depth > 0); length++)
        depth += (strchr("<([", list[length]) != NULL) - (strchr(">)]", list[length]) != NULL);
    return length;
}

int call_counting_parse(CallCounting *calls, const char *list, Buffer *rest, Error *error) {
    const size_t prefix = strlen(CALL_PREFIX);
    int r = 0;
    while (r >= 0 && *(list += strspn(list, ", \t"))) {
        bool is_call = strncasecmp(list, CALL_PREFIX, prefix) == 0;
        size_t length = is_call ? item_length(list) : strcspn(list, ", \t");
        if (is_call)
            r = call_targets_add(&calls->targets, list + prefix, length - prefix, error);
        else
            buffer_printf(rest, "%.*s,", (int)length, list);
        list += length;
    }
    return r >= 0 && !buffer_text(rest) ? error_out_of_memory(error) : r;
}

static const char *advise(const CallCounting *calls, const CallTarget *target) {
    if (!java_agent_may_count(target) || (calls->pid && !calls->agent.started))
        return "; it may be inlined everywhere, or its file may lack symbols";
    if (calls->agent.started)
        return "; name a loaded class with its package";
    return calls->agent.session ? ", and no JVM loaded the agent"
                                : "; a Java method needs a command or --pid";
}

static int check_found(const CallCounting *calls, bool only_java, Error *error) {
    ARRAY_FOREACH(target, &calls->targets) {
        if ((target->matches > 0 && !target->is_partial) ||
            (only_java && !java_agent_may_count(target)))
            continue;
        if (target->obstacle.message[0])
            return error_set(error, -ENOENT, "cannot count '%s': %s", target->text,
                             target->obstacle.message);
        Advice advice = near_names_advice(&target->near);
        const char *otherwise = advise(calls, target);
        return error_set(error, -ENOENT, "no function '%s' was found%s", target->text,
                         *advice.text ? advice.text : otherwise);
    }
    return 0;
}

int call_counting_prepare(CallCounting *calls, const Scope *scope, const Invoker *invoker,
                          Error *error) {
    bool may_be_java = false;
    ARRAY_FOREACH(target, &calls->targets)
        may_be_java |= java_agent_may_count(target);
    calls->pid = scope->kind == SCOPE_PROCESS ? scope->root_pid : 0;
    if (may_be_java && scope->kind == SCOPE_COMMAND)
        return java_agent_offer(&calls->agent, &calls->targets, invoker, error);
    int r = may_be_java && calls->pid
                ? java_agent_load(&calls->agent, &calls->targets, calls->pid, error)
                : 0;
    return r >= 0 && calls->agent.started ? check_found(calls, true, error) : r;
}

static int on_timer(sd_event_source *timer, uint64_t microseconds, void *context) {
    CallCounting *calls = context;
    if (!recorder_has_probed(calls->recorder, calls->pid, calls->started_at))
        return sd_event_source_set_time_relative(timer, POLL_INTERVAL / NSEC_PER_USEC)
                   ?: sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
    calls->is_refused = check_found(calls, false, NULL) < 0;
    if (calls->is_refused)
        return sd_event_exit(sd_event_source_get_event(timer), 0);
    log_info("counting calls from now on");
    return 0;
}

int call_counting_watch(CallCounting *calls, sd_event *loop, Recorder *recorder) {
    if (!calls->pid || calls->targets.count == 0)
        return 0;
    calls->recorder = recorder;
    calls->started_at = clock_now(CLOCK_MONOTONIC);
    return sd_event_add_time(loop, &calls->timer, CLOCK_MONOTONIC, 0, 1, on_timer, calls);
}

int call_counting_finish(CallCounting *calls, Error *error) {
    java_agent_read(&calls->agent, &calls->targets);
    if (calls->agent.failure.message[0])
        log_warning("the agent failed in a JVM: %s", calls->agent.failure.message);
    int r = check_found(calls, false, error);
    java_agent_end(&calls->agent, &calls->targets);
    return r;
}

void call_counting_clear(CallCounting *calls) {
    sd_event_source_disable_unref(calls->timer);
    java_agent_end(&calls->agent, &calls->targets);
    call_targets_clear(&calls->targets);
}
