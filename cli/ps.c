#include <signal.h>

#include "base/log.h"
#include "cli/common/report.h"
#include "cli/verbs.h"
#include "query/cgroup_path.h"
#include "query/lives.h"
#include "query/profile.h"
#include "report/summary.h"

/* A row takes about 2 KiB. */
#define MAX_PROCESSES 100000
/* A process makes a group of samples for each program that it ran. */
#define MAX_GROUPS (4 * MAX_PROCESSES)

/* Hosts use the same pids. */
typedef struct ProcessKey {
    uint32_t host, pid;
} ProcessKey;

/* Stands for all of a host's processes once it has a summary of several, as those have no rows of
 * their own, sampled or not. */
#define EVERY_PID ID_UNKNOWN

typedef struct Listing {
    json_t *rows;
    nsec_t store_end;
    bool needs_samples; /* a selector applies that only samples can meet */
    Table hosts;
    Table sampled, with_lives; /* of ProcessKey */
} Listing;

static void listing_clear(Listing *listing) {
    json_decref(listing->rows);
    table_clear(&listing->hosts);
    table_clear(&listing->sampled);
    table_clear(&listing->with_lives);
}

static int add_process(Listing *listing, Table *set, const char *host, uint32_t pid) {
    ssize_t id = table_intern(&listing->hosts, host);
    return id < 0 || table_intern(set, &(ProcessKey){id, pid}) < 0 ? -ENOMEM : 0;
}

static bool has_process(const Listing *listing, const Table *set, const char *host, uint32_t pid) {
    ssize_t id = table_find(&listing->hosts, host);
    return id >= 0 && table_find(set, &(ProcessKey){id, pid}) >= 0;
}

static json_t *id_json(uint32_t id) {
    return id == ID_UNKNOWN ? json_null() : json_integer(id);
}

/* "exit 0", "SIGKILL" */
static json_t *outcome_json(const Life *life) {
    const char *signal_name = life->status < NSIG ? sigabbrev_np((int)life->status) : NULL;
    switch (life->ending) {
    case ENDING_RUNNING:
        return json_string("running");
    case ENDING_EXITED:
        return json_sprintf("exit %u", life->status);
    case ENDING_KILLED:
        return signal_name ? json_sprintf("SIG%s", signal_name)
                           : json_sprintf("signal %u", life->status);
    default:
        return json_null();
    }
}

/* A recorder restates a running process. One that it stopped telling of, as over a reboot, ended
 * at a time and in a way that nobody saw. */
static json_t *ending_json(const Life *life, nsec_t store_end) {
    bool is_stale = life->ending == ENDING_RUNNING && store_end - life->time > LIFE_RUNNING_SPAN;
    return json_pack("{so so so so}", "end",
                     json_time(life->ending == ENDING_RUNNING ? 0 : life->time), "outcome",
                     is_stale ? json_null() : outcome_json(life), "exit_status",
                     id_json(life->ending == ENDING_EXITED ? life->status : ID_UNKNOWN), "signal",
                     id_json(life->ending == ENDING_KILLED ? life->status : ID_UNKNOWN));
}

static json_t *process_json(const ProcessInfo *process) {
    json_t *user = process->user || process->uid == ID_UNKNOWN ? json_text(process->user)
                                                               : json_sprintf("%u", process->uid);
    return json_pack("{so so so so so so so so so so}", "pid", id_json(process->pid), "parent_pid",
                     id_json(process->parent_pid), "namespace_pid", id_json(process->namespace_pid),
                     "app", json_text(process->app ?: process->name), "process",
                     json_text(process->name), "user", user, "uid", id_json(process->uid),
                     "executable", json_text(process->executable), "command_line",
                     json_text(process->command_line), "start", json_time(process->start_time));
}

static json_t *unit_json(const CgroupInfo *cgroup) {
    PathPiece unit = cgroup_path_unit(cgroup && cgroup->path ? cgroup->path : "");
    CLEANUP(freep) char *name = unit.length > 0 ? strndup(unit.text, unit.length) : NULL;
    return json_text(name);
}

static int add_row(Listing *listing, const Life *life) {
    json_t *row = process_json(life->process);
    json_t *use = json_pack("{so so so so so so}", "host", json_text(life->host), "unit",
                            unit_json(life->cgroup), "cgroup",
                            json_text(life->cgroup ? life->cgroup->path : NULL), "cpu_time",
                            life->cpu_time < 0 ? json_null() : json_amount(life->cpu_time),
                            "peak_memory", json_amount_or_null(life->peak_memory), "count",
                            id_json(life->count > 1 ? life->count : ID_UNKNOWN));
    int r = json_object_update_new(row, ending_json(life, listing->store_end));
    r |= json_object_update_new(row, use);
    return json_array_append_new(listing->rows, row) < 0 || r < 0 ? -ENOMEM : 0;
}

static int add_life(void *context, const Life *life) {
    Listing *listing = context;
    uint32_t pid = life->process->pid;
    if (listing->needs_samples && !has_process(listing, &listing->sampled, life->host, pid))
        return 0;
    return add_process(listing, &listing->with_lives, life->host, life->count > 1 ? EVERY_PID : pid)
               ?: add_row(listing, life);
}

enum {
    GROUP_PID,
    GROUP_PROCESS,
    GROUP_APP,
    GROUP_USER,
    GROUP_CGROUP,
    GROUP_HOST
};
static const Key group_keys[] = {{KEY_PID},  {KEY_PROCESS}, {KEY_APP},
                                 {KEY_USER}, {KEY_CGROUP},  {KEY_HOST}};

static int compare_pids(const void *a, const void *b) {
    return strverscmp(((const ProfileGroup *)a)->values[GROUP_PID],
                      ((const ProfileGroup *)b)->values[GROUP_PID]);
}

static int note_sampled(Listing *listing, const Selection *selection, const Profile *sampled) {
    listing->store_end = sampled->coverage.store.last;
    listing->needs_samples = selection_narrows_samples(selection);
    ARRAY_FOREACH(group, &sampled->groups) {
        uint32_t pid = strtoul(group->values[GROUP_PID], NULL, 10);
        if (add_process(listing, &listing->sampled, group->values[GROUP_HOST], pid) < 0)
            return -ENOMEM;
    }
    return 0;
}

static bool lacks_life(const Listing *listing, const ProfileGroup *group) {
    const char *host = group->values[GROUP_HOST], *pid = group->values[GROUP_PID];
    return *pid && !has_process(listing, &listing->with_lives, host, EVERY_PID) &&
           !has_process(listing, &listing->with_lives, host, strtoul(pid, NULL, 10));
}

/* Imported samples come without lives: their processes get what the samples tell. */
static int add_sampled(Listing *listing, Profile *sampled) {
    bool is_cpu =
        streq(sampled->coverage.event.name, "cpu") && !sampled->coverage.has_several_events;
    size_t count = json_array_size(listing->rows);
    ARRAY_FOREACH(group, &sampled->groups)
        count += lacks_life(listing, group);
    if (count > MAX_PROCESSES)
        return -E2BIG;
    ARRAY_SORT(&sampled->groups, compare_pids);
    ARRAY_FOREACH(group, &sampled->groups) {
        const char *const *values = group->values;
        ProcessInfo process = {
            .pid = strtoul(values[GROUP_PID], NULL, 10),
            .parent_pid = ID_UNKNOWN,
            .namespace_pid = ID_UNKNOWN,
            .uid = ID_UNKNOWN,
            .name = values[GROUP_PROCESS],
            .app = values[GROUP_APP],
            .user = *values[GROUP_USER] ? values[GROUP_USER] : NULL,
        };
        Life life = {
            .process = &process,
            .cgroup = &(CgroupInfo){.path = values[GROUP_CGROUP]},
            .ending = ENDING_UNKNOWN,
            .host = values[GROUP_HOST],
            .cpu_time = is_cpu ? (nsec_t)group->amount.value : -1, /* unknown */
        };
        if (lacks_life(listing, group) && add_row(listing, &life) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int list_processes(const Query *query, Listing *listing, Profile *sampled, Error *error) {
    ProfileOptions options = {group_keys, ELEMENTSOF(group_keys), .without_stacks = true,
                              .max_groups = MAX_GROUPS};
    int r = query_profile(query, &options, sampled, error);
    if (r == 0 && note_sampled(listing, query->selection, sampled) < 0)
        return error_out_of_memory(error);
    CLEANUP(coverage_clear) Coverage of_lives = {0};
    r = r ?: query_lives(query, MAX_PROCESSES, add_life, listing, &of_lives, error)
          ?: coverage_merge_damage(&sampled->coverage, &of_lives) ?: add_sampled(listing, sampled);
    if (r == -E2BIG)
        return error_set(error, r,
                         "more than %d processes lived in this window; narrow it with --since and "
                         "--until, or select with --app or --unit",
                         MAX_PROCESSES);
    return r == -ENOMEM ? error_out_of_memory(error) : r;
}

static int print_listing(Reading *reading, const Coverage *coverage, json_t *rows) {
    static const Column columns[] = {
        {"pid", NULL, COLUMN_ID},
        {"user", NULL, COLUMN_TEXT, .optional = true, .spare = 4},
        {"start", NULL, COLUMN_TIME, .optional = true},
        {"end", NULL, COLUMN_TIME, .optional = true, .spare = 3},
        {"outcome", NULL, COLUMN_LABEL, .optional = true},
        {"cpu_time", "CPU", COLUMN_SPAN},
        {"peak_memory", "PEAK MEM", COLUMN_SIZE, .optional = true},
        {"count", NULL, COLUMN_COUNT, .optional = true},
        {"parent_pid", "PARENT", COLUMN_ID, .optional = true, .spare = 2},
        {"unit", NULL, COLUMN_TEXT, .optional = true, .spare = 1},
        {"app", NULL, COLUMN_TEXT},
        {"command_line", "COMMAND", COLUMN_TEXT, .optional = true, .spare = 5},
        {0},
    };
    /* A process too short to be sampled still makes the selection not empty. */
    json_auto_t *summary = report_summary(reading, coverage, 0);
    int status = report_warn(reading, json_array_size(rows) ? NULL : coverage, summary);
    if (status != EXIT_SUCCESS)
        return status;
    if (json_array_size(rows) == 0 && coverage->samples > 0)
        log_info("the samples do not say which process they are from");
    if (reading->json)
        return report_print_json_rows(reading, summary, grid_rows_of(rows));
    if (json_array_size(rows) > 0)
        report_print_heading(reading, NULL, coverage);
    Grid grid = {.window = {coverage->since, coverage->until}};
    grid_add(&grid, columns);
    return report_print_grid(reading, &grid, grid_rows_of(rows));
}

int verb_ps(int argc, char **argv) {
    const Usage usage = {
        .synopsis = "[OPTION]...",
        .description =
            "Lists the processes that lived in a window, in order of start, with how each\n"
            "ended. CPU time and peak memory are of a process's whole life.",
        .examples = "retroprof ps --around 03:12\n"
                    "retroprof ps --since yesterday --app 'backup*'\n"
                    "retroprof ps --descendants 812",
    };
    CLEANUP(reading_clear) Reading reading = {0};
    int status = reading_start(&reading, &usage,
                               READING_SELECTION | READING_ANY_EVENT | READING_TABLE, argc, argv);
    if (status != EXIT_SUCCESS)
        return status;

    CLEANUP(listing_clear)
    Listing listing = {.rows = json_array(),
                       .hosts = STRING_TABLE(),
                       .sampled = TABLE_OF_KEYS(ProcessKey),
                       .with_lives = TABLE_OF_KEYS(ProcessKey)};
    CLEANUP(profile_clear) Profile sampled = {0};
    Error error;
    if (list_processes(&reading.query, &listing, &sampled, &error) < 0)
        return reading_failure(&reading, &error);
    return print_listing(&reading, &sampled.coverage, listing.rows);
}
