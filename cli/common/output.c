#include "cli/common/output.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <strings.h>
#include <sys/stat.h>

bool output_is_stdout(const char *path) {
    return !path || streq(path, "-") || streq(path, "/dev/stdout");
}

bool path_has_extension(const char *path, const char *extension) {
    size_t length = strlen(path), own = strlen(extension);
    return length >= own && strcasecmp(path + length - own, extension) == 0;
}

static mode_t default_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* Once that draft is committed or removed, nothing has this name. */
static char latest_draft[PATH_MAX];

static void remove_draft_and_die(int number) {
    unlink(latest_draft);
    (void)raise(number);
}

/* A signal that is ignored, or that the verb handles itself, is left alone. */
static void remove_draft_when_killed(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    const struct sigaction action = {.sa_handler = remove_draft_and_die, .sa_flags = SA_RESETHAND};
    struct sigaction before;
    for (size_t i = 0; i < ELEMENTSOF(numbers); i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            (void)sigaction(numbers[i], &action, NULL);
}

/* `older` is the file to replace, or NULL. */
static FILE *open_draft(Output *output, const struct stat *older) {
    output->target = older ? realpath(output->path, NULL) : strdup(output->path);
    if (!output->target)
        return NULL;
    if (snprintf(latest_draft, PATH_MAX, "%s.XXXXXX", output->target) >= PATH_MAX) {
        latest_draft[0] = '\0';
        errno = ENAMETOOLONG;
        return NULL;
    }
    remove_draft_when_killed();
    CLEANUP(closep) int fd = mkostemp(latest_draft, O_CLOEXEC);
    if (fd < 0 || !(output->draft = strdup(latest_draft)))
        return NULL;
    (void)fchmod(fd, older ? older->st_mode & 0777 : default_mode());
    FILE *file = fdopen(fd, "w");
    if (file)
        TAKE_FD(fd);
    return file;
}

static int cannot_write(const Output *output, Error *error) {
    return error_set(error, negative_errno(), "cannot write %s: %m", output->path);
}

int output_open(Output *output, const char *path, Error *error) {
    if (output_is_stdout(path)) {
        *output = (Output){.file = stdout, .path = "to standard output"};
        return 0;
    }
    *output = (Output){.path = path};
    struct stat older;
    bool exists = stat(path, &older) == 0;
    if (exists && !S_ISREG(older.st_mode))
        output->file = fopen(path, "we");
    else if (!exists || access(path, W_OK) == 0)
        output->file = open_draft(output, exists ? &older : NULL);
    return output->file ? 0 : cannot_write(output, error);
}

int output_commit(Output *output, Error *error) {
    if (fflush(output->file) != 0 || ferror(output->file) ||
        (output->draft && rename(output->draft, output->target) < 0))
        return cannot_write(output, error);
    free(TAKE_PTR(output->draft));
    return 0;
}

void output_close(Output *output) {
    /* A failure to write has been reported by now. */
    if (output->file == stdout)
        clearerr(stdout);
    else if (output->file)
        (void)fclose(output->file);
    if (output->draft)
        unlink(output->draft);
    free(output->draft);
    free(output->target);
    *output = (Output){0};
}
