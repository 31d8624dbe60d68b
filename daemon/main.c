/* retroprofd: runs a recorder into the store until it is told to stop. */
#include <signal.h>
#include <sys/resource.h>
#include <sysexits.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "daemon/config.h"
#include "daemon/health.h"
#include "daemon/limit_warnings.h"

/* Asks a supervisor that has set RETROPROF_RESTARTS for a fresh start. */
#define EXIT_RESTART EX_TEMPFAIL

typedef struct Daemon {
    int argc;
    char **argv;
    Config config;
    Scope scope;
    StoreWriter *writer;
    Health health;
} Daemon;

static void daemon_clear(Daemon *daemon) {
    health_clear(&daemon->health);
    scope_clear(&daemon->scope);
    config_clear(&daemon->config);
}

/* Fills the config and the scope. Returns as config_load() does. */
static int load_settings(Daemon *daemon, Error *error) {
    int r = config_load(daemon->argc, daemon->argv, &daemon->config, error);
    ARRAY_FOREACH(path, &daemon->config.cgroups)
        if (scope_add_cgroup(&daemon->scope, *path, error) < 0)
            return -EINVAL;
    return r;
}

/* Returns whether the settings need a restart. */
static int reload(const Daemon *daemon, Error *error) {
    CLEANUP(daemon_clear) Daemon wanted = {daemon->argc, daemon->argv, .health.socket = -1};
    int r = load_settings(&wanted, error);
    if (r < 0)
        return r;
    /* The limits are for the store that is named beside them. */
    if (streq(wanted.config.store, daemon->config.store)) {
        r = store_writer_set_limits(daemon->writer, &wanted.config.limits, error);
        if (r >= 0)
            limit_warnings_spell_out(&wanted.config, daemon->writer);
    } else if (access(wanted.config.store, W_OK) < 0) {
        r = error_set(error, negative_errno(), "cannot move the store to '%s': %m",
                      wanted.config.store);
    }
    return r < 0 ? r : config_needs_restart(&daemon->config, &wanted.config);
}

/* Loading BPF programs takes privileges that are gone by now, so most changes need a new process.
 */
static int on_reload(sd_event_source *source, const struct signalfd_siginfo *info, void *context) {
    const Daemon *daemon = context;
    Error error;
    int r = reload(daemon, &error);
    health_report(&daemon->health);
    if (r < 0) {
        log_error("%s; keeping the old settings", error.message);
    } else if (r == 0) {
        log_info("reloaded the settings");
    } else if (isempty(getenv("RETROPROF_RESTARTS"))) {
        log_warning("reloaded the store's limits; the other changes need a restart");
    } else {
        log_info("restarting to apply the new settings");
        return sd_event_exit(sd_event_source_get_event(source), EXIT_RESTART);
    }
    return 0;
}

/* Without a handler, sd-event ends the loop with 0. */
static int add_signals(sd_event *loop, Daemon *daemon) {
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    sigset_t blocked;
    sigemptyset(&blocked);
    int r = 0;
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(signals); i++) {
        bool reloads = signals[i] == SIGHUP;
        sigaddset(&blocked, signals[i]);
        sigprocmask(SIG_BLOCK, &blocked, NULL);
        r = sd_event_add_signal(loop, NULL, signals[i], reloads ? on_reload : NULL,
                                reloads ? daemon : NULL);
    }
    return r;
}

static int new_loop(Daemon *daemon, sd_event **ret, Error *error) {
    int r = sd_event_new(ret);
    if (r >= 0)
        r = add_signals(*ret, daemon);
    return r < 0 ? error_set(error, r, "cannot set up the event loop: %m") : 0;
}

/* Returns an exit status, unless it fails. */
static int record(Daemon *daemon, Error *error) {
    const Config *config = &daemon->config;
    RecorderConfig recorder_config = config->recorder;
    recorder_config.scope = &daemon->scope;
    recorder_config.debug_folders = (const char *const *)config->debug_folders.items;

    CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
    CLEANUP(store_writer_freep) StoreWriter *writer = NULL;
    CLEANUP(recorder_freep) Recorder *recorder = NULL;
    int r = new_loop(daemon, &loop, error);
    if (r >= 0)
        r = recorder_new(&recorder_config, &recorder, error);
    if (r >= 0)
        r = store_writer_open_async(config->store, &config->limits, &writer, error);
    if (r >= 0)
        r = recorder_start(recorder, loop, writer, error);
    if (r < 0)
        return r;
    daemon->writer = writer;
    limit_warnings_spell_out(config, writer);
    r = health_start(&daemon->health, loop, writer);
    if (r < 0)
        log_warning_errno(r, "cannot report health to the service manager: %m");

    log_info("recording %s at %u Hz into %s",
             daemon->scope.kind == SCOPE_MACHINE ? "the whole machine" : "the given cgroups",
             recorder_config.frequency, config->store);
    sd_notify(false, "READY=1");
    int status = recorder_run(recorder);
    health_send(&daemon->health, "STOPPING=1\nSTATUS=");

    /* A failed flush is not the last word: finishing writes and reports again. */
    (void)recorder_stop(recorder, NULL);
    r = store_writer_finish(writer, error);
    if (r < 0)
        return r;
    return status < 0 ? error_set(error, status, "stopped recording after an error") : status;
}

int main(int argc, char **argv) {
    /* A closed log or a file-size limit must not end the recording. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    /* A core dump would hold bytes of other processes' stacks. */
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});

    CLEANUP(daemon_clear) Daemon daemon = {argc, argv, .health.socket = -1};
    Error error;
    int r = load_settings(&daemon, &error);
    bool wrong_usage = r == -EINVAL;
    if (r == 0 && daemon.config.check_only) {
        limit_warnings_spell_out(&daemon.config, NULL);
        limit_warnings_forecast(&daemon.config);
    }
    if (r > 0 || (r == 0 && daemon.config.check_only))
        return EXIT_SUCCESS;
    if (r == 0)
        r = record(&daemon, &error);
    if (r >= 0)
        return r;
    log_error("%s", error.message);
    return wrong_usage ? EXIT_USAGE : EXIT_FAILURE;
}
