#include "formats/json_slice.h"

/* Far under Jansson's limit, which a slice would meet later than its whole text. */
#define MAX_NESTING 32
/* Any number with so many fits a json_int_t. */
#define MAX_SAFE_DIGITS 18

static const char *string_end(const char *text) {
    for (const char *quote = text; (quote = strchr(quote + 1, '"'));) {
        size_t backslashes = 0;
        while (*(quote - 1 - backslashes) == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return quote + 1;
    }
    return NULL;
}

static const char *container_end(const char *text) {
    for (int depth = 0; text && *text && depth <= MAX_NESTING;) {
        char c = *text;
        text = c == '"' ? string_end(text) : text + 1;
        depth += c == '{' || c == '[';
        if ((c == '}' || c == ']') && --depth == 0)
            return text;
    }
    return NULL;
}

static bool is_of_scalar(char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || c == 'E' || c == '.' || c == '-' ||
           c == '+';
}

const char *json_slice_end(const char *text) {
    if (*text == '"')
        return string_end(text);
    if (*text == '{' || *text == '[')
        return container_end(text);
    const char *end = text;
    while (is_of_scalar(*end))
        end++;
    return end > text ? end : NULL;
}

static bool is_plain_string(const char *start, const char *end) {
    bool is_plain = *start == '"';
    for (const char *c = start; c < end; c++)
        is_plain &= (uint8_t)(*c - ' ') < 0x80 - ' ' && *c != '\\';
    return is_plain;
}

static bool is_small_number(const char *start, const char *end, json_int_t *ret) {
    if (end - start > MAX_SAFE_DIGITS || (*start == '0' && end - start > 1))
        return false;
    for (*ret = 0; start < end && *start >= '0' && *start <= '9'; start++)
        *ret = *ret * 10 + (*start - '0');
    return start == end;
}

static bool replace(json_t **value, json_t *with) {
    json_decref(*value);
    *value = with;
    return with != NULL;
}

bool json_slice_decode(const char *start, const char *end, json_t **value) {
    size_t length = end - start;
    json_int_t number;
    if (is_small_number(start, end, &number))
        return json_integer_set(*value, number) == 0 || replace(value, json_integer(number));
    if (is_plain_string(start, end))
        return json_string_setn_nocheck(*value, start + 1, length - 2) == 0 ||
               replace(value, json_stringn_nocheck(start + 1, length - 2));
    return replace(value,
                   json_loadb(start, length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL));
}
