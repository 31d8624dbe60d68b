/* Gets the agent into JVMs, and reads what it reports. agent/session.h has the protocol. */
#pragma once

#include "cli/common/invoker.h"
#include "daemon/sources/call_targets.h"

/* A zeroed one has no session. */
typedef struct JavaAgent {
    FILE *session;
    char *path;   /* of a session that JVMs may still join */
    uint32_t pid; /* of the JVM that it was loaded into, or 0 */
    off_t read_up_to;
    size_t started, restored;
    Error failure; /* or empty */
} JavaAgent;

/* Whether it could be the name of a Java method. */
bool java_agent_may_count(const CallTarget *target);

/* Sets JAVA_TOOL_OPTIONS, so that any JVM that a command of ours starts loads the agent. */
int java_agent_offer(JavaAgent *agent, const CallTargets *targets, const Invoker *invoker,
                     Error *error);
/* Loads it into a running JVM, and leaves any other process alone. It needs our privileges and
 * forks, so call it before the recorder is made. */
int java_agent_load(JavaAgent *agent, CallTargets *targets, uint32_t pid, Error *error);

/* Adds the new reports to the targets, and logs the methods that cannot be counted. */
void java_agent_read(JavaAgent *agent, CallTargets *targets);
/* Has the methods put back, and waits for that in a JVM that it was loaded into. */
void java_agent_end(JavaAgent *agent, CallTargets *targets);
