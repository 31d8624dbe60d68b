/* retroprof record: the daemon's recorder on a command, a process or the machine, into one file. */
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "cli/common/output.h"
#include "cli/common/reading.h"
#include "cli/record/call_counting.h"
#include "cli/record/command.h"
#include "cli/record/conversion.h"
#include "cli/record/digest.h"
#include "cli/record/hold.h"
#include "cli/verbs.h"
#include "daemon/kernel/host_check.h"
#include "daemon/recorder.h"

#define DEFAULT_FREQUENCY 999
#define EVENTS_OF_JFR (EVENT_BIT(EVENT_CPU) | EVENTS_OF_WAITS | EVENT_BIT(EVENT_ALLOC))
enum {
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127
};

typedef struct Session {
    RecorderConfig config;
    Scope scope;
    const char *output;
    nsec_t duration;
    bool is_quiet;
    char **argv; /* the command's, or empty */

    CallCounting calls;
    Command command;
    int pidfd; /* of --pid */
    int status;
    bool ended_early;
} Session;

static int option_frequency(const Option *option, const char *value, Error *error) {
    return recorder_parse_frequency(value, option->target, error);
}

/* A later list replaces an earlier one, but functions to count add up. */
static int option_events(const Option *option, const char *value, Error *error) {
    Session *session = option->target;
    size_t known = session->calls.targets.count;
    CLEANUP(buffer_clear) Buffer rest = {0};
    int r = call_counting_parse(&session->calls, value, &rest, error);
    if (r < 0 || (rest.bytes.count == 0 && session->calls.targets.count > known))
        return r;
    return events_parse(buffer_text(&rest), &session->config.events, error);
}

static int option_lines(const Option *option, const char *value, Error *error) {
    return recorder_parse_lines_mode(value, option->target, error);
}

static int option_jvm(const Option *option, const char *value, Error *error) {
    return recorder_parse_jvm_mode(value, option->target, error);
}

static int end_loop(sd_event_source *source) {
    return sd_event_exit(sd_event_source_get_event(source), 0);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *context) {
    Session *session = context;
    if (info->ssi_signo == SIGCHLD)
        return command_reap(&session->command, false, &session->status) ? end_loop(source) : 0;
    if (session->command.pid == 0)
        return end_loop(source);
    /* The terminal has sent its signals to the command too. Whether they end it is up to it. */
    if (info->ssi_code != SI_KERNEL)
        kill(session->command.pid, (int)info->ssi_signo);
    return 0;
}

static int watch_signals(Session *session, sd_event *loop) {
    static const int signals[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t blocked;
    sigemptyset(&blocked);
    /* Left ignored by our parent, it would have the kernel discard the command's status. */
    (void)signal(SIGCHLD, SIG_DFL);
    int r = 0;
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(signals); i++) {
        sigaddset(&blocked, signals[i]);
        sigprocmask(SIG_BLOCK, &blocked, NULL);
        r = sd_event_add_signal(loop, NULL, signals[i], on_signal, session);
    }
    return r;
}

/* Without a handler, sd-event ends the loop. */
static int watch_for_the_end(Session *session, sd_event *loop) {
    int r = 0;
    if (session->duration)
        r = sd_event_add_time(loop, NULL, CLOCK_MONOTONIC,
                              clock_now(CLOCK_MONOTONIC) / NSEC_PER_USEC +
                                  session->duration / NSEC_PER_USEC,
                              1, NULL, NULL);
    if (r >= 0 && session->scope.kind == SCOPE_PROCESS)
        r = sd_event_add_io(loop, NULL, session->pidfd, EPOLLIN, NULL, NULL);
    return r;
}

static int release_command(Session *session, Error *error) {
    int r = command_release(&session->command);
    if (r < 0)
        session->status = r == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
    return r < 0 ? error_set(error, r, "cannot run '%s': %m", session->argv[0]) : 0;
}

static int record_into(Session *session, int fd, Error *error) {
    CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
    int r = sd_event_new(&loop);
    if (r >= 0)
        r = watch_signals(session, loop);
    if (r < 0)
        return error_set(error, r, "cannot set up the event loop: %m");

    CLEANUP(store_writer_freep) StoreWriter *writer = NULL;
    CLEANUP(recorder_freep) Recorder *recorder = NULL;
    CLEANUP(hold_clear) Hold hold = {0};
    if (session->command.pid && session->config.events & EVENTS_OF_RECORD_ONLY)
        r = hold_start(&hold, session->command.pid, error);
    if (r >= 0)
        r = recorder_new(&session->config, &recorder, error);
    if (r >= 0)
        r = store_writer_open_snapshot(fd, &writer, error);
    if (r >= 0)
        r = recorder_start(recorder, loop, writer, error);
    if (r >= 0 && ((r = watch_for_the_end(session, loop)) < 0 ||
                   (r = hold_serve(&hold, loop, recorder)) < 0 ||
                   (r = call_counting_watch(&session->calls, loop, recorder)) < 0))
        error_format(error, r, "cannot set up the event loop: %m");
    if (r >= 0 && session->command.pid)
        r = release_command(session, error);
    if (r < 0)
        return r;

    if (!session->command.pid && !session->duration)
        log_info("recording; press Ctrl-C to stop");
    if (recorder_run(recorder) < 0) {
        log_warning("the recording ends early");
        session->ended_early = true;
    }
    (void)recorder_stop(recorder, NULL);
    return store_writer_finish(writer, error);
}

static void print_digest(const Session *session, const Output *output, bool converts) {
    if (!path_has_extension(session->output, ".jfr")) /* its writer has said so */
        log_info("wrote %s%s", session->output, converts ? "; open it in a browser" : "");
    if (session->is_quiet)
        return;
    EventSet stored = events_stored(session->config.events);
    bool has_wall = stored & EVENT_BIT(EVENT_CPU) && stored & EVENT_BIT(EVENT_OFF_CPU);
    digest_print(&(Digest){
        .fd = fileno(output->file),
        .event = has_wall ? EVENT_WALL : event_type(__builtin_ctz(stored))->name,
        .by_app = session->scope.kind != SCOPE_COMMAND && session->scope.kind != SCOPE_PROCESS,
        .path = converts ? NULL : session->output,
    });
}

static int start_command(Session *session, const Invoker *invoker, Error *error) {
    int r = command_fork(&session->command, session->argv, invoker, error);
    session->scope.root_pid = session->command.pid;
    return r;
}

static int run_session(Session *session, Error *error) {
    Invoker invoker = invoker_from_environment();
    int r = 0;
    if (session->argv[0]) {
        session->scope.kind = SCOPE_COMMAND;
        r = call_counting_prepare(&session->calls, &session->scope, &invoker, error)
                ?: start_command(session, &invoker, error);
    }
    umask(0077); /* a profile can tell of other users' processes; the command keeps its own mask */
    CLEANUP(output_close) Output output = {0};
    if (r < 0 || (r = output_open(&output, session->output, error)) < 0)
        return r;
    bool converts = conversion_is_wanted(session->output);
    if (converts && !output.draft)
        return error_set(error, -EINVAL, "cannot write %s: it is no regular file", session->output);
    /* No JVM is changed for a recording that cannot start. */
    if (!session->argv[0] && session->calls.targets.count > 0)
        r = host_check_essentials(session->config.allow_unsafe_kernel, error)
                ?: call_counting_prepare(&session->calls, &session->scope, &invoker, error);
    if (r < 0 || (r = record_into(session, fileno(output.file), error)) < 0)
        return r;

    /* What was found of the other names is kept, unless counting never began. */
    Error unknown;
    int found = call_counting_finish(&session->calls, &unknown);
    if (!session->calls.is_refused)
        r = converts ? conversion_commit(&output, error) : output_commit(&output, error);
    if (r >= 0 && output.target && !session->calls.is_refused) {
        invoker_give(&invoker, &output);
        if (found >= 0)
            print_digest(session, &output, converts);
    }
    return r >= 0 && found < 0 ? error_set(error, found, "%s", unknown.message) : r;
}

/* Returns an exit status. */
static int choose_scope(Session *session, uint32_t pid, bool all, const OptionList *cgroups) {
    int choices = (session->argv[0] != NULL) + (pid != ID_UNKNOWN) + all + (cgroups->count > 0);
    if (choices != 1)
        return usage_error("record", "give one of '-- COMMAND', --pid, --cgroup and --all");
    if (session->argv[0] && session->duration)
        return usage_error("record", "a command is recorded until it exits; to limit it, run it "
                                     "under timeout(1) rather than give --duration");
    EventSet slow = session->config.events & EVENTS_OF_RECORD_ONLY;
    if (all && slow)
        return usage_error("record",
                           "'%s' would slow the whole machine; give a command, --pid or --cgroup",
                           event_type(__builtin_ctz(slow))->name);
    if (path_has_extension(session->output, ".jfr") &&
        events_stored(session->config.events) & ~EVENTS_OF_JFR)
        return usage_error("record",
                           "JFR holds only the events cpu, off-cpu, wall, lock and alloc");
    if (pid != ID_UNKNOWN) {
        session->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
        if (session->pidfd < 0) {
            log_error("there is no process '%u'%s", pid,
                      errno == ESRCH ? "" : "; is it a thread's id?");
            return EXIT_FAILURE;
        }
        session->scope = (Scope){.kind = SCOPE_PROCESS, .root_pid = (int)pid};
    }
    Error error;
    ARRAY_FOREACH(path, cgroups)
        if (scope_add_cgroup(&session->scope, *path, &error) < 0)
            return usage_error("record", "%s", error.message);
    return EXIT_SUCCESS;
}

int verb_record(int argc, char **argv) {
    Session session = {
        .config = {.frequency = DEFAULT_FREQUENCY, .lines = KEEP_ALL_LINES, .one_shot = true},
        .output = RECORD_DEFAULT_PATH,
        .pidfd = -1,
    };
    uint32_t pid = ID_UNKNOWN;
    bool all = false;
    CLEANUP(array_clear) OptionList cgroups = {0};
    CLEANUP(array_clear) OptionList debug_folders = {0};
    const Option options[] = {
        {"output", 'o', "FILE", "A snapshot (" RECORD_DEFAULT_PATH "), or .html, .svg or .jfr",
         option_string, &session.output},
        {"frequency", 'F', "HZ", "Samples a second on each CPU (999)", option_frequency,
         &session.config.frequency},
        {"events", 'e', "LIST", "What to record; 'retroprof events' lists them", option_events,
         &session},
        {"event", 0, "LIST", NULL, option_events, &session},
        {"pid", 'p', "PID", "A running process, and those it starts from now on", option_unsigned,
         &pid},
        {"cgroup", 0, "PATH", "A cgroup and those below it; repeatable", option_list, &cgroups},
        {"all", 'a', NULL, "The whole machine", option_flag, &all},
        {"duration", 'd', "SPAN", "How long, where there is no command", option_span,
         &session.duration},
        {"quiet", 'q', NULL, "Do not end with the hottest functions", option_flag,
         &session.is_quiet},
        {"jvm", 0, "MODE", "Name Java frames by 'auto' or only by 'perf-map'", option_jvm,
         &session.config.unused_runtimes},
        {"lines", 0, "MODE", "Source lines to keep: 'all', 'innermost' or 'none'", option_lines,
         &session.config.lines},
        {"debug-dir", 0, "DIR", "Look for debug files here too; repeatable", option_list,
         &debug_folders},
        {"command-lines", 0, NULL, "Keep whole command lines, secrets and all", option_flag,
         &session.config.apps.keep_command_lines},
        {"allow-unsafe-kernel", 0, NULL, "Run on a kernel that is known to lock up", option_flag,
         &session.config.allow_unsafe_kernel},
        {0},
    };
    const Usage usage = {
        .synopsis = "[OPTION]... -- COMMAND [ARGUMENT]...",
        .description =
            "Profiles a command and its descendants from exec to exit, and exits as it did.\n"
            "It ends with the program's hottest functions, on standard error.\n"
            "Under sudo the command runs as the invoking user, who owns the file.",
        .examples = "sudo retroprof record -- make -j8\n"
                    "sudo retroprof record --pid 812 -d 30s -o shop.html\n"
                    "sudo retroprof record -e call:shop.Cart.total --pid 812 -d 30s\n"
                    "sudo retroprof record --all -d 10s",
        .options = options,
        .takes_command = true,
    };
    session.argv = options_parse(&usage, argc, argv);
    if (ARRAY_PUSH(&debug_folders, NULL) < 0)
        return exit_out_of_memory();
    session.config.debug_folders = debug_folders.items;
    session.config.scope = &session.scope;
    session.config.calls = &session.calls.targets;
    session.config.events |= session.calls.targets.count > 0 ? EVENT_BIT(EVENT_CALL) : 0;
    session.config.events = session.config.events ?: EVENT_BIT(EVENT_CPU);

    Error error;
    session.status = choose_scope(&session, pid, all, &cgroups);
    if (session.status == EXIT_SUCCESS && run_session(&session, &error) < 0) {
        log_error("%s", error.message);
        session.status = session.status ?: EXIT_FAILURE;
    }
    if (session.ended_early && !command_reap(&session.command, true, &session.status))
        session.status = EXIT_FAILURE;
    command_clear(&session.command);
    call_counting_clear(&session.calls);
    closep(&session.pidfd);
    scope_clear(&session.scope);
    return session.status;
}
