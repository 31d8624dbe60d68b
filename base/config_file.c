#include "base/config_file.h"

#include <ctype.h>
#include <ini.h>

#include "base/file.h"
#include "base/units.h"

#define CONFIG_MAX_SIZE MIB

typedef struct ConfigFile {
    ConfigHandler *handle;
    void *context;
    char *rest;
    const char *long_line; /* the present one, if inih was given only its start */
    int line;
    int result;
    Error error;
} ConfigFile;

bool config_key_is(const char *key, const char *name) {
    size_t i = 0;
    while (key[i] && (key[i] == '_' ? '-' : tolower((unsigned char)key[i])) == name[i])
        i++;
    return !key[i] && !name[i];
}

/* A lone CR ends a line too, or a leading comment would hide the whole file. */
static const char *take_line(char **rest) {
    size_t length = *rest ? strcspn(*rest, "\r\n") : 0;
    bool is_crlf = *rest && startswith(*rest + length, "\r\n");
    return strsep(rest, is_crlf ? "\n" : "\r\n");
}

/* Feeds inih. Its indentation goes, as inih would take the line to continue the one before. Its
 * buffer has 200 bytes, so of a longer line it gets only the start, which has the key. */
static char *read_line(char *line, int size, void *context) {
    ConfigFile *file = context;
    const char *next = file->result < 0 ? NULL : take_line(&file->rest);
    if (!next)
        return NULL;
    file->line++;
    next += strspn(next, " \t");
    bool is_cut = snprintf(line, size, "%s\n", *next == '#' || *next == ';' ? "" : next) >= size;
    if (is_cut)
        line[size - 2] = '\n';
    file->long_line = is_cut ? next : NULL;
    return line;
}

/* The value as inih would have given it: trimmed, and up to a semicolon after a space. */
static char *whole_value(const char *line) {
    const char *start = line + strcspn(line, "=:") + 1, *end = start;
    while (*end && !(*end == ';' && isspace((unsigned char)end[-1])))
        end++;
    start += strspn(start, " \t");
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    return strndup(start, end - start);
}

/* Without its quotes, or a comment that follows it after a space. */
static char *bare_value(const char *value) {
    const char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    if (closing && strchr("#", closing[1 + strspn(closing + 1, " \t")]))
        return strndup(value + 1, closing - value - 1);
    size_t length = 0;
    for (const char *word = value; *word && *word != '#'; word += strspn(word, " \t")) {
        word += strcspn(word, " \t");
        length = word - value;
    }
    return strndup(value, length);
}

static int handle_key(void *context, const char *section, const char *key, const char *value) {
    ConfigFile *file = context;
    CLEANUP(freep) char *whole = file->long_line ? whole_value(file->long_line) : strdup(value);
    CLEANUP(freep) char *bare = whole ? bare_value(whole) : NULL;
    file->result = bare ? file->handle(file->context, key, bare, &file->error)
                        : error_out_of_memory(&file->error);
    return true;
}

int config_file_read(const char *path, ConfigHandler *handle, void *context, Error *error) {
    CLEANUP(buffer_clear) Buffer content = {0};
    int r = file_read(AT_FDCWD, path, CONFIG_MAX_SIZE, &content);
    if (r < 0)
        return error_set(error, r, "cannot read the config file '%s': %m", path);

    ConfigFile file = {.handle = handle, .context = context, .rest = buffer_text(&content)};
    if (strlen(file.rest) != content.bytes.count)
        return error_set(error, -EINVAL, "%s holds NUL bytes; save it as UTF-8", path);
    int malformed_line = ini_parse_stream(read_line, &file, handle_key, &file);
    if (malformed_line > 0)
        return error_set(error, -EINVAL, "%s:%d: expected 'key = value'", path, malformed_line);
    if (file.result < 0)
        return error_set(error, file.result, "%s:%d: %s", path, file.line, file.error.message);
    return 0;
}
