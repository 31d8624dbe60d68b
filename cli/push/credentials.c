#include "cli/push/credentials.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#define FILE_MAX_SIZE (16 * KIB)
#define SPACE " \t\r\n"

static char *trim(char *text) {
    text += startswith(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    text += strspn(text, SPACE);
    for (size_t length = strlen(text); length > 0 && strchr(SPACE, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

int credentials_read(Credentials *credentials, const char *path, bool with_user, Error *error) {
    credentials_clear(credentials);
    int r = file_read(AT_FDCWD, path, FILE_MAX_SIZE, &credentials->content);
    if (r < 0)
        return error_set(error, r, "cannot read the credentials in '%s': %m", path);
    char *text = buffer_text(&credentials->content);
    bool is_text = strlen(text) == credentials->content.bytes.count;
    const char *line = trim(text), *colon = strchr(line, ':');
    if (!is_text || isempty(line) || strpbrk(line, "\r\n"))
        return error_set(error, -EINVAL, "the credentials in '%s' must be one line of text", path);
    if (with_user && !colon)
        return error_set(error, -EINVAL, "the credentials in '%s' must read USER:PASSWORD", path);
    credentials->line = line;
    credentials->secret = with_user ? colon + 1 : line;
    return 0;
}

void credentials_clear(Credentials *credentials) {
    buffer_clear(&credentials->content);
    *credentials = (Credentials){0};
}

bool credentials_show_in(const Credentials *credentials, const char *text) {
    return credentials->secret && (strstr(text, credentials->secret) ||
                                   strcasestr(text, "basic ") || strcasestr(text, "bearer "));
}
