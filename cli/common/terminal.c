#include "cli/common/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/text.h"
#include "base/units.h"

#define DEFAULT_WIDTH 80
#define PROGRESS_DELAY (400 * NSEC_PER_MSEC)
#define PROGRESS_INTERVAL (100 * NSEC_PER_MSEC)
#define ERASE_LINE "\r\x1b[K"

static bool is_capable_terminal(int fd) {
    return isatty(fd) && !streq(getenv("TERM") ?: "dumb", "dumb");
}

static size_t detect_width(void) {
    if (!isatty(STDOUT_FILENO))
        return 0;
    uint64_t columns;
    if (parse_unsigned(getenv("COLUMNS") ?: "", UINT16_MAX, &columns) >= 0 && columns > 0)
        return columns;
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col
                                                                           : DEFAULT_WIDTH;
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
    terminal->colour = isempty(getenv("NO_COLOR")) &&
                       (is_capable_terminal(STDOUT_FILENO) || !isempty(getenv("FORCE_COLOR")));
    terminal->unicode = detect_unicode();
    terminal->width = detect_width();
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

void terminal_start_pager(Terminal *terminal) {
    terminal_hide_progress(terminal);
    const char *command = getenv("RETROPROF_PAGER") ?: getenv("PAGER") ?: "less";
    int ends[2];
    if (terminal->no_pager || terminal->pager || !is_capable_terminal(STDOUT_FILENO) ||
        isempty(command) || streq(command, "cat") || pipe2(ends, O_CLOEXEC) < 0)
        return;
    (void)fflush(stdout);
    if (spawn_pager(command, ends[0], &terminal->pager) >= 0) {
        dup2(ends[1], STDOUT_FILENO);
        (void)signal(SIGPIPE, SIG_IGN);
    }
    close(ends[0]);
    close(ends[1]);
}

void terminal_close(Terminal *terminal) {
    terminal_hide_progress(terminal);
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

void terminal_print_line(const Terminal *terminal, const char *style, const char *text) {
    CLEANUP(freep) char *printable = text ? text_printable(text) : NULL;
    printf("%s%s%s\n", terminal_style(terminal, style), printable ?: "(out of memory)",
           terminal_style(terminal, style ? STYLE_PLAIN : NULL));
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
