/* What `retroprof record` and its agent in a JVM agree on.
 *
 * The agent's only option is the path of a file. That starts with the patterns of the methods to
 * count, a line each, and an empty line. The recorder holds an exclusive flock() on it, and the
 * agent puts the methods back once that is gone, however the recorder has ended. The agent appends
 * its reports, a line each: a letter, a pattern's number, a space and a text. */
#pragma once

#define AGENT_FILE_NAME "libretroprof-agent.so"
/* A counted method first calls this native one, which calls the probed function with its name.
 * Ordinary class loaders pass names in java.* on to the JVM's own. In a package that exists
 * already, the JVM would print a warning. */
#define AGENT_HOOK_CLASS "java/retroprof/Calls"
#define AGENT_HOOK_METHOD "count"
#define AGENT_HOOK_FRAME "java.retroprof.Calls.count"
#define AGENT_PROBED_FUNCTION "retroprof_count_call"

#define AGENT_MAX_PATTERNS 64
#define AGENT_MAX_METHODS 1024

typedef enum AgentReport {
    AGENT_STARTED = 's',
    AGENT_FAILED = 'f',   /* and why; it has changed nothing */
    AGENT_CHANGED = 'c',  /* a method */
    AGENT_REFUSED = 'r',  /* a method or class, and why */
    AGENT_NEAR = 'n',     /* a name that the pattern may have meant */
    AGENT_RESTORED = 'e', /* with the reason if a class is not */
} AgentReport;
