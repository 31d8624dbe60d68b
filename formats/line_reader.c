#include "formats/line_reader.h"

/* Small enough to be still in the CPU's cache when its lines are parsed. */
#define CHUNK_SIZE ((size_t)128 << 10)
#define SEARCH_STRETCH 4096

void line_reader_clear(LineReader *reader) {
    buffer_clear(&reader->text);
}

/* Moves the unfinished line to the front, and reads more after it. */
static int read_chunk(LineReader *reader, Error *error) {
    Buffer *text = &reader->text;
    text->bytes.count -= reader->next;
    if (reader->next > 0)
        memmove(text->bytes.items, text->bytes.items + reader->next, text->bytes.count);
    reader->next = 0;
    uint8_t *room = buffer_extend(text, CHUNK_SIZE);
    if (!room)
        return error_out_of_memory(error);
    size_t size = fread(room, 1, CHUNK_SIZE, reader->file);
    text->bytes.count -= CHUNK_SIZE - size;
    reader->is_at_end = size < CHUNK_SIZE;
    return ferror(reader->file) ? error_set(error, negative_errno(), "cannot read: %m") : 0;
}

/* Or `limit`. */
static char *find_line_end(char *from, char *limit) {
    /* In stretches, or a file without LF would be searched to the chunk's end for each line. */
    for (char *until; from < limit; from = until) {
        until = from + MIN(limit - from, SEARCH_STRETCH);
        char *feed = memchr(from, '\n', until - from);
        char *end = memchr(from, '\r', (feed ?: until) - from) ?: feed;
        if (end)
            return end;
    }
    return limit;
}

int line_reader_next(LineReader *reader, Line *ret, Error *error) {
    for (size_t length = 0;;) {
        char *text = buffer_text(&reader->text);
        if (!text)
            return error_out_of_memory(error);
        char *limit = text + reader->text.bytes.count;
        if (reader->follows_cr && text + reader->next < limit) {
            reader->next += text[reader->next] == '\n';
            reader->follows_cr = false;
        }
        char *start = text + reader->next, *end = find_line_end(start + length, limit);
        length = end - start;
        if (length > reader->max_length)
            return error_set(error, -E2BIG, "it is longer than %zu MiB", reader->max_length >> 20);
        if (end < limit || reader->is_at_end) {
            reader->next += length + (end < limit);
            reader->follows_cr = *end == '\r';
            *end = '\0';
            *ret = (Line){start, end};
            return start < limit;
        }
        int r = read_chunk(reader, error);
        if (r < 0)
            return r;
    }
}
