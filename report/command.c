#include "report/command.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-./:=@_,"

void command_append_word(Buffer *command, const char *word) {
    bool is_plain = *word && !word[strspn(word, PLAIN_CHARACTERS)];
    buffer_append_text(command, is_plain ? "" : "'");
    for (; *word; word++)
        if (*word == '\'')
            buffer_append_text(command, "'\\''");
        else
            buffer_u8(command, *word);
    buffer_append_text(command, is_plain ? "" : "'");
}

void command_append_option(Buffer *command, const char *name, const char *value) {
    buffer_printf(command, " --%s ", name);
    command_append_word(command, value);
}

/* How much of a request a command repeats. Each includes those before it. */
typedef enum Extent {
    EXTENT_STORES,
    EXTENT_WINDOW,
    EXTENT_EVENTS,
    EXTENT_SELECTORS,
} Extent;

static Extent extent_of(const char *name) {
    if (streq(name, "since") || streq(name, "until") || streq(name, "around"))
        return EXTENT_WINDOW;
    return streq(name, "store")   ? EXTENT_STORES
           : streq(name, "event") ? EXTENT_EVENTS
                                  : EXTENT_SELECTORS;
}

static void append_settings(Buffer *command, const Request *request, Extent extent) {
    ARRAY_FOREACH(setting, &request->settings) {
        bool is_default = streq(setting->name, "store") && request->stores.count == 1 &&
                          streq(setting->value, STORE_DEFAULT_PATH);
        if (!is_default && !startswith(setting->name, REQUEST_BASE_PREFIX) &&
            extent_of(setting->name) <= extent)
            command_append_option(command, setting->name, setting->value);
    }
}

void command_append_scope(Buffer *command, const char *verb, const Request *request) {
    buffer_printf(command, "retroprof %s", verb);
    append_settings(command, request, EXTENT_EVENTS);
}

void command_append_request(Buffer *command, const char *verb, const Request *request) {
    buffer_printf(command, "retroprof %s", verb);
    append_settings(command, request, EXTENT_SELECTORS);
}

void command_append_sentence(Buffer *text, const char *sentence, const Request *request) {
    static const struct {
        const char *start;
        Extent extent;
    } readers[] = {
        {"'retroprof verify", EXTENT_STORES}, {"'retroprof events", EXTENT_STORES},
        {"'retroprof status", EXTENT_WINDOW}, {"'retroprof top", EXTENT_WINDOW},
        {"'retroprof ps", EXTENT_WINDOW},
    };
    for (size_t i = 0; i < ELEMENTSOF(readers); i++) {
        const char *start = strstr(sentence, readers[i].start);
        if (!start)
            continue;
        const char *rest = start + strlen(readers[i].start);
        buffer_append(text, sentence, rest - sentence);
        append_settings(text, request, readers[i].extent);
        sentence = rest;
        break;
    }
    buffer_append_text(text, sentence);
}
