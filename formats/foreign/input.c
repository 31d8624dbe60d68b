#include "formats/foreign/input.h"

#include <fcntl.h>
#include <inttypes.h>

#define HEAD_SIZE (64 << 10)

/* zlib lets a stream that is cut short end like a whole one, and tells only when asked. */
static ssize_t read_source(Input *input, void *data, size_t size) {
    int got = gzread(input->source, data, MIN(size, (size_t)INT32_MAX)), code;
    if (got > 0) {
        input->offset += got;
        return got;
    }
    int cause = negative_errno();
    (void)gzerror(input->source, &code);
    if (code == Z_OK)
        return 0;
    if (code == Z_ERRNO)
        error_format(&input->problem, cause, "cannot read: %m");
    else
        error_format(&input->problem, 0, "its gzip data is %s after %" PRIu64 " unpacked bytes",
                     code == Z_BUF_ERROR ? "cut short" : "damaged", input->offset);
    errno = EIO;
    return -1;
}

static ssize_t read_file(void *cookie, char *data, size_t size) {
    Input *input = cookie;
    size_t of_head = MIN(size, cursor_left(&input->head));
    cursor_read(&input->head, data, of_head);
    return of_head > 0 ? (ssize_t)of_head : read_source(input, data, size);
}

int input_open(Input *input, int fd, Error *error) {
    CLEANUP(closep) int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (own < 0)
        return error_set(error, negative_errno(), "cannot read: %m");
    *input = (Input){fd, .source = gzdopen(own, "r"), .room = calloc(HEAD_SIZE + 1, 1)};
    if (input->source)
        (void)TAKE_FD(own);
    input->file = fopencookie(input, "r", (cookie_io_functions_t){.read = read_file});
    if (!input->source || !input->room || !input->file)
        return error_out_of_memory(error);
    (void)gzbuffer(input->source, HEAD_SIZE);
    (void)setvbuf(input->file, NULL, _IOFBF, HEAD_SIZE);
    ssize_t size = read_source(input, input->room, HEAD_SIZE);
    if (size < 0 || (size < HEAD_SIZE && read_source(input, input->room + size, 1) < 0))
        return error_set(error, -EIO, "%s", input->problem.message);
    input->head = cursor_of(input->room, size);
    input->is_whole_in_head = size < HEAD_SIZE;
    input->is_gzipped = !gzdirect(input->source);
    return 0;
}

void input_close(Input *input) {
    if (input->file)
        (void)fclose(input->file);
    if (input->source)
        gzclose(input->source);
    free(input->room);
    *input = (Input){0};
}
