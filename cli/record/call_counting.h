/* The event `call` as `record` sees it: its names on the command line, and whether they exist. */
#pragma once

#include "cli/record/java_agent.h"
#include "daemon/recorder.h"

/* Starts zeroed. */
typedef struct CallCounting {
    CallTargets targets;
    JavaAgent agent;
    uint32_t pid;
    Recorder *recorder;
    sd_event_source *timer;
    nsec_t started_at;
    bool is_refused;
} CallCounting;

/* Takes each "call:NAME" out of a list of events, and leaves the others in `rest`. */
int call_counting_parse(CallCounting *calls, const char *list, Buffer *rest, Error *error);

/* Before the command is forked, and before the recorder is made. */
int call_counting_prepare(CallCounting *calls, const Scope *scope, const Invoker *invoker,
                          Error *error);
/* For a running process: says when counting has begun, or ends the loop if a name is unknown. */
int call_counting_watch(CallCounting *calls, sd_event *loop, Recorder *recorder);
/* Puts Java methods back. Fails if a name was never found. */
int call_counting_finish(CallCounting *calls, Error *error);
void call_counting_clear(CallCounting *calls);
