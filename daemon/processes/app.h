/* What a person would call a process: `orders.jar` or `backup.py` rather than `java` or `python3`.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"

#define APP_NAME_MAX 128
#define COMMAND_LINE_MAX 4096
#define ARGUMENTS_MAX_SIZE (256 << 10)

typedef struct AppRule {
    char *name;
    const char *pattern; /* in `name`'s allocation */
} AppRule;

typedef struct AppPolicy {
    ARRAY(AppRule) rules;
    bool keep_command_lines;
} AppPolicy;

/* Takes "NAME: GLOB". The first rule whose glob matches the whole command line names the app. */
int app_policy_add_rule(AppPolicy *policy, const char *text, Error *error);
void app_policy_clear(AppPolicy *policy);

/* Untrusted: any bytes, each argument ending with a NUL, and perhaps cut short. */
typedef struct Arguments {
    const char *bytes;
    size_t size;
} Arguments;

/* The app, which the caller frees, or NULL where the process's name is all there is. `executable`
 * is a path, or NULL. */
char *app_name(const AppPolicy *policy, const char *executable, Arguments arguments);

/* Whether more of a command line than the start could change what is kept of it. */
bool app_needs_whole_command_line(const AppPolicy *policy, const char *executable);

/* The arguments with spaces between them, cut to `limit` bytes. The caller frees it. */
char *app_command_line(Arguments arguments, size_t limit);
