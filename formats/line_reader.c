#include "formats/line_reader.h"

/* Large enough to be worth a thread, and small enough for the CPU's cache. */
#define CHUNK_SIZE ((size_t)512 << 10)
#define SEARCH_STRETCH 4096

void line_reader_clear(LineReader *reader) {
    (void)task_wait(&reader->reading);
    buffer_clear(&reader->chunk);
    buffer_clear(&reader->text);
}

static int read_chunk(void *context) {
    LineReader *reader = context;
    reader->chunk.bytes.count = 0;
    uint8_t *room = buffer_extend(&reader->chunk, CHUNK_SIZE);
    if (!room)
        return -ENOMEM;
    reader->chunk.bytes.count = fread(room, 1, CHUNK_SIZE, reader->file);
    return ferror(reader->file) ? negative_errno() : 0;
}

/* Moves the unfinished line to the front, and puts the next chunk after it. */
static int take_chunk(LineReader *reader, Error *error) {
    int r = reader->reading.is_started ? task_wait(&reader->reading) : read_chunk(reader);
    if (r < 0)
        return error_set(error, r, "cannot read: %m");
    Buffer *text = &reader->text;
    text->bytes.count -= reader->next;
    memmove(text->bytes.items, text->bytes.items + reader->next, text->bytes.count);
    reader->next = 0;
    buffer_append(text, reader->chunk.bytes.items, reader->chunk.bytes.count);
    reader->is_at_end = reader->chunk.bytes.count < CHUNK_SIZE;
    if (!reader->is_at_end)
        task_start(&reader->reading, read_chunk, reader);
    return 0;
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
        int r = take_chunk(reader, error);
        if (r < 0)
            return r;
    }
}
