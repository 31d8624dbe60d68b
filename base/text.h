/* Names from profiled processes are arbitrary bytes. These make text of them. */
#pragma once

#include "base/buffer.h"

/* What Windows' editors put at the start of a file. */
#define UTF8_BOM "\xef\xbb\xbf"

/* The length of the well-formed UTF-8 character that `text` starts with, or 0 if there is none. */
size_t utf8_decode(const char *text, uint32_t *ret_code_point);

/* False for control characters, direction overrides and what XML forbids. */
bool code_point_is_printable(uint32_t point);

/* Appends one character, up to U+10FFFF, as UTF-8. */
void text_append_code_point(Buffer *buffer, uint32_t code_point);

/* Appends `text` with only the bytes that are not UTF-8 written as \xNN. */
void text_append_utf8(Buffer *buffer, const char *text);

/* Appends `text` with control characters, direction overrides and bytes that are not UTF-8 written
 * as \xNN, so that the result is UTF-8 and cannot steer a terminal. */
void text_append_printable(Buffer *buffer, const char *text);

/* The same as a string that the caller frees, or NULL when out of memory. */
char *text_printable(const char *text);
