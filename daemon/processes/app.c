#include "daemon/processes/app.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/cursor.h"

enum {
    MAX_RULES = 256,
    KERNEL_NAME_LENGTH = 15
};

/* Lists of options have a space on both sides of each. */
typedef struct Interpreter {
    const char *name;        /* a version may follow it */
    const char *inline_code; /* after these there is no script */
    const char *naming;      /* the value of these is the app */
    const char *with_value;
    bool clusters; /* "-um" is "-u -m" */
} Interpreter;

#define SHELL(name) \
    { name, " -c -s ", "", " -o -O +o +O --rcfile --init-file ", true }
#define NODE(name)                                                                           \
    {                                                                                        \
        name, " -e -p -pe --eval --print ", "",                                              \
            " -r -C --require --import --loader --experimental-loader --conditions --title " \
            "--env-file ",                                                                   \
            false                                                                            \
    }
#define PYTHON(name) \
    { name, " -c ", " -m ", " -W -X -Q --check-hash-based-pycs ", true }
#define RUBY(name) \
    { name, " -e ", " -S ", " -I -r -C -E -F -J -X ", true }

static const Interpreter interpreters[] = {
    {"java", "", " -jar -m --module ",
     " -cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules --add-opens"
     " --add-exports --add-reads --limit-modules --patch-module --enable-native-access --source ",
     false},
    PYTHON("python"),
    PYTHON("pypy"),
    PYTHON("platform-python"),
    NODE("node"),
    NODE("nodejs"),
    RUBY("ruby"),
    RUBY("org.jruby.Main"),
    RUBY("org.jruby.main.Main"),
    {"perl", " -e -E ", "", " -I -M -m ", true},
    {"php", " -r -R -B -E -S ", " -f ", " -c -d -t -z ", false},
    {"lua", " -e ", "", " -l ", false},
    {"dotnet", "", " exec ", " --roll-forward --runtimeconfig --depsfile ", false},
    SHELL("sh"),
    SHELL("bash"),
    SHELL("dash"),
    SHELL("ksh"),
    SHELL("zsh"),
};

int app_policy_add_rule(AppPolicy *policy, const char *text, Error *error) {
    text += strspn(text, " \t");
    size_t length = strcspn(text, ":");
    size_t pattern = length + (text[length] ? 1 + strspn(text + length + 1, " \t") : 0);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    if (length == 0 || length > APP_NAME_MAX || !text[pattern])
        return error_set(
            error, -EINVAL,
            "'%s' is no rule; write 'NAME: GLOB', such as 'orders: *-Dservice=orders*'", text);
    if (policy->rules.count == MAX_RULES)
        return error_set(error, -EINVAL, "there are more than %d rules", MAX_RULES);

    char *name = ARRAY_RESERVE(&policy->rules, 1) < 0 ? NULL : strdup(text);
    if (!name)
        return error_out_of_memory(error);
    name[length] = 0;
    policy->rules.items[policy->rules.count++] = (AppRule){name, name + pattern};
    return 0;
}

void app_policy_clear(AppPolicy *policy) {
    ARRAY_FOREACH(rule, &policy->rules)
        free(rule->name);
    array_clear(&policy->rules);
}

char *app_command_line(Arguments arguments, size_t limit) {
    size_t size = MIN(arguments.size, limit);
    while (size > 0 && !arguments.bytes[size - 1])
        size--;
    char *line = malloc(size + 1);
    if (!line)
        return NULL;
    for (size_t i = 0; i < size; i++)
        line[i] = (char)(arguments.bytes[i] ? arguments.bytes[i] : ' ');
    line[size] = 0;
    return line;
}

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static const Interpreter *find_interpreter(const char *program) {
    for (size_t i = 0; program && i < ELEMENTSOF(interpreters); i++) {
        const char *version = startswith(base_name(program), interpreters[i].name);
        if (version &&
            (!version[strspn(version, "0123456789.")] || isdigit((unsigned char)*version)))
            return &interpreters[i];
    }
    return NULL;
}

static bool lists(const char *list, const char *option, size_t length) {
    for (const char *next = list; *next && next[1]; next = strchr(next + 1, ' '))
        if (strncmp(next + 1, option, length) == 0 && next[1 + length] == ' ')
            return true;
    return false;
}

typedef enum Effect {
    EFFECT_NONE,
    EFFECT_INLINE_CODE,
    EFFECT_NAMING,
    EFFECT_VALUE,
} Effect;

static Effect effect_of(const Interpreter *interpreter, const char *option, size_t length) {
    if (lists(interpreter->inline_code, option, length))
        return EFFECT_INLINE_CODE;
    if (lists(interpreter->naming, option, length))
        return EFFECT_NAMING;
    return lists(interpreter->with_value, option, length) ? EFFECT_VALUE : EFFECT_NONE;
}

/* `*ret_value` is the value that is part of the argument, or NULL. */
static Effect read_option(const Interpreter *interpreter, const char *argument,
                          const char **ret_value) {
    if (!interpreter->clusters || argument[0] != '-' || argument[1] == '-') {
        size_t length = strcspn(argument, "= ");
        *ret_value = argument[length] ? argument + length + 1 : NULL;
        return effect_of(interpreter, argument, length);
    }
    for (const char *letter = argument + 1; *letter; letter++) {
        Effect effect = effect_of(interpreter, (const char[]){'-', *letter, 0}, 2);
        *ret_value = letter[1] ? letter + 1 : NULL;
        if (effect != EFFECT_NONE)
            return effect;
    }
    return EFFECT_NONE;
}

/* The script, module, jar or class among an interpreter's arguments, or NULL. */
static const char *find_script(const Interpreter *interpreter, Cursor *arguments) {
    while (cursor_left(arguments) > 0) {
        const char *argument = cursor_string(arguments), *value = NULL;
        Effect effect = read_option(interpreter, argument, &value);
        if (effect == EFFECT_INLINE_CODE || streq(argument, "-"))
            return NULL;
        if (effect != EFFECT_NONE && !value)
            value = cursor_string(arguments);
        if (effect == EFFECT_NAMING)
            return value;
        if (effect == EFFECT_NONE && !strchr("-+@", *argument))
            return argument;
    }
    return NULL;
}

static const char *derive_name(const char *executable, Arguments arguments) {
    Cursor rest = cursor_of(arguments.bytes, arguments.size);
    const char *first = cursor_string(&rest), *name = NULL;
    /* A program that has rewritten its arguments, as `puma: cluster worker 0`, has no script there.
     */
    const Interpreter *interpreter =
        strchr(base_name(first), ' ') ? NULL : find_interpreter(executable ? executable : first);
    /* JRuby is an interpreter that another runs. */
    for (const char *script; interpreter && !isempty(script = find_script(interpreter, &rest));) {
        name = base_name(script);
        interpreter = startswith(name, "org.jruby.") ? find_interpreter(name) : NULL;
    }
    if (!isempty(name))
        return name;
    bool kernel_cuts_it = executable && strlen(base_name(executable)) > KERNEL_NAME_LENGTH &&
                          streq(base_name(executable), base_name(first));
    return kernel_cuts_it ? base_name(executable) : NULL;
}

char *app_name(const AppPolicy *policy, const char *executable, Arguments arguments) {
    CLEANUP(freep)
    char *line = policy->rules.count ? app_command_line(arguments, ARGUMENTS_MAX_SIZE) : NULL;
    ARRAY_FOREACH(rule, &policy->rules)
        if (line && fnmatch(rule->pattern, line, 0) == 0)
            return strdup(rule->name);
    const char *name = derive_name(executable, arguments);
    return name ? strndup(name, APP_NAME_MAX) : NULL;
}

bool app_needs_whole_command_line(const AppPolicy *policy, const char *executable) {
    return policy->rules.count > 0 || policy->keep_command_lines || find_interpreter(executable);
}
