#include "agent/choice.h"

#include <fnmatch.h>
#include <stdarg.h>

#include "base/suggest.h"

#define MAX_PATTERNS_SIZE 65536
#define MAX_REPORTS 4096
#define MAX_NAME 1024

/* The JVM takes the first for empty, and the others change which thread is running. */
static const char *const untouchable[] = {"java.lang.Object.<init>", "java.lang.VirtualThread",
                                          "jdk.internal.vm.Continuation", NULL};

/* Even the interpreter does not run their code. Later JDKs mark them, but JDK 8 does not. */
static const char *const built_in[] = {"java.lang.ref.Reference.get", "java.lang.Math.abs",
                                       "java.lang.Math.sqrt",         "java.lang.Math.sin",
                                       "java.lang.Math.cos",          "java.lang.Math.tan",
                                       "java.lang.Math.log",          "java.lang.Math.log10",
                                       "java.lang.Math.exp",          "java.lang.Math.pow"};

typedef struct Pattern {
    const char *class, *method;
    const char *parameters; /* what follows the parenthesis in a descriptor, or its start */
    NearNames near;         /* classes, until one matches, and then its methods */
    bool has_class, has_method;
} Pattern;

static struct {
    int fd;
    char text[MAX_PATTERNS_SIZE];
    Pattern patterns[AGENT_MAX_PATTERNS];
    size_t pattern_count, reports, chosen;
} session;

/* A call that began before its method was put back may still bring its number, so no number ever
 * gets another name, and no name is freed. */
static struct {
    char *name;
    _Atomic bool is_counted;
} methods[HOOK_MAX_NUMBER];
static size_t method_count;

void choice_report(AgentReport kind, size_t pattern, const char *format, ...) {
    char text[MAX_NAME], line[MAX_NAME + 32];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    int length =
        snprintf(line, sizeof(line), "%c%zu %.*s\n", kind, pattern, (int)strcspn(text, "\n"), text);
    if (kind == AGENT_STARTED || kind == AGENT_FAILED || kind == AGENT_RESTORED ||
        session.reports < (kind == AGENT_NEAR ? MAX_REPORTS / 2 : MAX_REPORTS))
        session.reports += write(session.fd, line, length) > 0;
}

int choice_begin(int fd) {
    memset(&session, 0, sizeof(session));
    session.fd = fd;
    if (pread(fd, session.text, sizeof(session.text) - 1, 0) < 0)
        return negative_errno();
    char *rest = session.text;
    for (char *line;
         session.pattern_count < AGENT_MAX_PATTERNS && !isempty(line = strsep(&rest, "\n"));) {
        char *name = strsep(&line, "("), *dot = strrchr(name, '.');
        if (dot)
            *dot = '\0';
        session.patterns[session.pattern_count++] =
            (Pattern){dot ? name : "", dot ? dot + 1 : "", line ?: "", {name}};
    }
    return 0;
}

void choice_end(void) {
    session.pattern_count = 0;
    for (size_t i = 0; i < method_count; i++)
        methods[i].is_counted = false;
}

static bool matches(const char *glob, const char *name) {
    return fnmatch(glob, name, FNM_NOESCAPE) == 0;
}

int choice_find_class(const char *class) {
    int found = -1;
    for (size_t i = session.pattern_count; i-- > 0;) {
        Pattern *pattern = &session.patterns[i];
        if (matches(pattern->class, class)) {
            found = (int)i;
            if (!pattern->has_class)
                pattern->near = (NearNames){pattern->method};
            pattern->has_class = true;
        } else if (*pattern->class && !pattern->has_class &&
                   near_names_consider(&pattern->near, class)) {
            choice_report(AGENT_NEAR, i, "%s.%s", class, pattern->method);
        }
    }
    return found;
}

static bool names_method(size_t number, const char *class, const char *method) {
    Pattern *pattern = &session.patterns[number];
    if (!matches(pattern->class, class))
        return false;
    bool is_named = matches(pattern->method, method);
    pattern->has_method |= is_named;
    if (!pattern->has_method && near_names_consider(&pattern->near, method))
        choice_report(AGENT_NEAR, number, "%s.%s", class, method);
    return is_named;
}

bool choice_has_method(const char *class, const char *method) {
    bool has = false;
    for (size_t i = 0; i < session.pattern_count; i++)
        has |= names_method(i, class, method);
    return has;
}

static int number_of(const char *name) {
    size_t number = 0;
    while (number < method_count && !streq(methods[number].name, name))
        number++;
    if (number < method_count && methods[number].is_counted)
        return (int)number;
    if (number == HOOK_MAX_NUMBER || session.chosen == AGENT_MAX_METHODS)
        return -1;
    if (number == method_count && !(methods[number].name = strdup(name)))
        return -1;
    method_count += number == method_count;
    session.chosen++;
    methods[number].is_counted = true;
    return (int)number;
}

int choice_choose(void *class, const ClassMethod *method) {
    char name[MAX_NAME];
    (void)snprintf(name, sizeof(name), "%s.%s", (const char *)class, method->name);
    int number = -1;
    for (size_t i = 0; i < session.pattern_count; i++) {
        const char *obstacle = method->obstacle;
        if (!names_method(i, class, method->name))
            continue;
        if (!startswith(startswith(method->descriptor, "(") ?: "",
                        session.patterns[i].parameters)) {
            choice_report(AGENT_NEAR, i, "%s%s", name, method->descriptor);
            continue;
        }
        if (startswith_any(name, untouchable))
            obstacle = "the JVM relies on exactly what it does";
        for (size_t at = 0; at < ELEMENTSOF(built_in); at++)
            obstacle =
                streq(name, built_in[at]) ? "the JVM replaces it with code of its own" : obstacle;
        if (!obstacle && (number = number_of(name)) < 0)
            obstacle = "too many methods are counted already";
        choice_report(obstacle ? AGENT_REFUSED : AGENT_CHANGED, i, "%s%s%s%s", name,
                      method->descriptor, obstacle ? ": " : "", obstacle ?: "");
    }
    return number;
}

bool choice_has_changed(const char *class) {
    for (size_t i = 0; i < method_count; i++) {
        const char *rest = methods[i].is_counted ? startswith(methods[i].name, class) : NULL;
        if (rest && strrchr(rest, '.') == rest)
            return true;
    }
    return false;
}

const char *choice_method_name(unsigned number) {
    return number < HOOK_MAX_NUMBER && methods[number].is_counted ? methods[number].name : NULL;
}
