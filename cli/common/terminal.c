#include "cli/common/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <wchar.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

#define DEFAULT_WIDTH 80
#define MIN_WRAPPED_WIDTH 20
#define COMMAND_INDENT "   "
#define PROGRESS_DELAY (400 * NSEC_PER_MSEC)
#define PROGRESS_INTERVAL (100 * NSEC_PER_MSEC)
#define ERASE_LINE "\r\x1b[K"

static bool is_capable_terminal(int fd) {
    return isatty(fd) && !streq(getenv("TERM") ?: "dumb", "dumb");
}

static size_t detect_width(int fd) {
    if (!isatty(fd))
        return 0;
    uint64_t columns;
    if (parse_unsigned(getenv("COLUMNS") ?: "", UINT16_MAX, &columns) >= 0 && columns > 0)
        return columns;
    struct winsize size;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : DEFAULT_WIDTH;
}

/* As in systemd, a locale that is not set at all counts as UTF-8. */
static bool detect_unicode(void) {
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < ELEMENTSOF(names); i++) {
        const char *locale = getenv(names[i]);
        if (!isempty(locale))
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return true;
}

void terminal_detect(Terminal *terminal) {
    int fd = fileno(terminal_stream(terminal));
    terminal->colour =
        isempty(getenv("NO_COLOR")) && (is_capable_terminal(fd) || !isempty(getenv("FORCE_COLOR")));
    terminal->unicode = detect_unicode();
    terminal->width = detect_width(fd);
    if (is_capable_terminal(STDERR_FILENO))
        terminal->next_progress = clock_now(CLOCK_MONOTONIC) + PROGRESS_DELAY;
}

static int spawn_pager(const char *command, int input, pid_t *ret) {
    /* Without the pager, the output must still appear. */
    static const char script[] = "command -v \"${1%% *}\" >/dev/null || exec cat; eval \"$1\"";
    const char *const argv[] = {"sh", "-c", script, "sh", command, NULL};
    /* Quit at once if it fits a screen, pass colours, do not wrap, leave the text on screen. */
    setenv("LESS", getenv("RETROPROF_LESS") ?: "FRSXMK", true);
    /* A sudo rule for retroprof must not hand out a shell through the pager. */
    if (getenv("SUDO_UID"))
        setenv("LESSSECURE", "1", true);

    posix_spawn_file_actions_t actions;
    int r = posix_spawn_file_actions_init(&actions);
    if (r != 0)
        return -r;
    r = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (r == 0)
        r = posix_spawn(ret, "/bin/sh", &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return -r;
}

/* NULL if none is to be started. */
static const char *pager_command(const Terminal *terminal) {
    const char *command = getenv("RETROPROF_PAGER") ?: getenv("PAGER") ?: "less";
    bool is_wanted = !terminal->no_pager && !isempty(command) && !streq(command, "cat");
    return is_wanted && !terminal->pager && is_capable_terminal(STDOUT_FILENO) ? command : NULL;
}

void terminal_note(Terminal *terminal, int priority, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    terminal_hide_progress(terminal);
    if (terminal->may_page && isatty(STDERR_FILENO) && pager_command(terminal)) {
        CLEANUP(freep) char *note = strdup(text);
        if (note && ARRAY_PUSH(&terminal->notes, note) >= 0) {
            TAKE_PTR(note);
            return;
        }
    }
    log_message(priority, 0, "%s", text);
}

static void release_notes(Terminal *terminal) {
    ARRAY_FOREACH(note, &terminal->notes) {
        if (terminal->pager) {
            int indent = printf("%s: ", program_invocation_short_name);
            terminal_print_after_label(terminal, NULL, MAX(indent, 0), *note);
        } else {
            log_info("%s", *note);
        }
        free(*note);
    }
    array_clear(&terminal->notes);
}

void terminal_start_pager(Terminal *terminal) {
    terminal_hide_progress(terminal);
    const char *command = pager_command(terminal);
    int ends[2];
    if (!command || pipe2(ends, O_CLOEXEC) < 0)
        return;
    (void)fflush(stdout);
    if (spawn_pager(command, ends[0], &terminal->pager) >= 0) {
        dup2(ends[1], STDOUT_FILENO);
        (void)signal(SIGPIPE, SIG_IGN);
    }
    close(ends[0]);
    close(ends[1]);
    release_notes(terminal);
}

void terminal_close(Terminal *terminal) {
    terminal_hide_progress(terminal);
    release_notes(terminal);
    if (!terminal->pager)
        return;
    /* Leaving the pager early is no failure to write. */
    (void)fflush(stdout);
    clearerr(stdout);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    while (waitpid(terminal->pager, NULL, 0) < 0 && errno == EINTR)
        continue;
    terminal->pager = 0;
}

const char *terminal_style(const Terminal *terminal, const char *style) {
    return terminal->colour && style ? style : "";
}

size_t terminal_take_character(const char **text) {
    uint32_t point = (uint8_t) * *text;
    size_t length = point < 0x80 ? 1 : utf8_decode(*text, &point);
    *text += MAX(length, 1);
    int width = point < 0x80 ? 1 : wcwidth((wchar_t)point);
    return width < 0 ? 1 : width;
}

size_t terminal_text_width(const char *text) {
    size_t width = 0;
    for (; (uint8_t)*text > 0 && (uint8_t)*text < 0x80; text++)
        width++;
    while (*text)
        width += terminal_take_character(&text);
    return width;
}

/* The bytes that fit: up to the last space, or of one long word as much as there is room for. */
static size_t fitting_length(const char *text, size_t room) {
    const char *space = NULL;
    for (const char *next = text; *next;) {
        const char *here = next;
        space = *here == ' ' && here > text ? here : space;
        size_t width = terminal_take_character(&next);
        if (width > room)
            return (space ?: here) - text;
        room -= width;
    }
    return strlen(text);
}

void terminal_print_after_label(const Terminal *terminal, const char *style, size_t indent,
                                const char *text) {
    CLEANUP(freep) char *printable = text ? text_printable(text) : NULL;
    bool wraps = terminal->width >= indent + MIN_WRAPPED_WIDTH && !terminal->full_names;
    const char *rest = printable ?: "(out of memory)";
    int margin = 0;
    do {
        size_t length = wraps ? fitting_length(rest, terminal->width - indent) : strlen(rest);
        (void)fprintf(terminal_stream(terminal), "%*s%s%.*s%s\n", margin, "",
                      terminal_style(terminal, style), (int)length, rest,
                      terminal_style(terminal, style ? STYLE_PLAIN : NULL));
        rest += length + (rest[length] == ' ');
        margin = (int)indent;
    } while (*rest);
}

void terminal_print_line(const Terminal *terminal, const char *style, const char *text) {
    terminal_print_after_label(terminal, style, 0, text);
}

/* The bytes before the next option that is not within quotes. */
static size_t length_to_option(const char *command) {
    bool is_quoted = false;
    size_t length = 1;
    for (; command[length] && (is_quoted || !startswith(command + length, " -")); length++)
        if (command[length] == '\'' && (is_quoted || command[length - 1] != '\\'))
            is_quoted = !is_quoted;
    return length;
}

void terminal_print_command(const Terminal *terminal, const char *style, const char *command) {
    CLEANUP(buffer_clear) Buffer padded = {0};
    buffer_append_text(&padded, COMMAND_INDENT);
    text_append_printable(&padded, command);
    FILE *stream = terminal_stream(terminal);
    (void)fputs(terminal_style(terminal, style), stream);
    size_t column = 0;
    for (const char *rest = buffer_text(&padded) ?: ""; *rest;) {
        size_t length = length_to_option(rest);
        if (column > 0 && terminal->width && column + length + strlen(" \\") > terminal->width) {
            (void)fputs(" \\\n" COMMAND_INDENT " ", stream);
            column = strlen(COMMAND_INDENT " ");
        }
        column += fwrite(rest, 1, length, stream);
        rest += length;
    }
    (void)fprintf(stream, "%s\n", terminal_style(terminal, style ? STYLE_PLAIN : NULL));
}

int terminal_show_progress(void *context, uint64_t done, uint64_t total) {
    Terminal *terminal = context;
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    if (terminal->next_progress == 0 || now < terminal->next_progress || total == 0)
        return 0;
    terminal->next_progress = now + PROGRESS_INTERVAL;
    terminal->progress_shown = done < total;
    (void)fputs(ERASE_LINE, stderr);
    if (terminal->progress_shown)
        (void)fprintf(stderr, "Reading %s: %.0f%%\r", format_size(total).text,
                      100.0 * (double)done / (double)total);
    return 0;
}

void terminal_hide_progress(Terminal *terminal) {
    if (terminal->progress_shown)
        (void)fputs(ERASE_LINE, stderr);
    terminal->progress_shown = false;
}
