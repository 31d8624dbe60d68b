/* The command line of a verb that reads stores: the selection's flags, the default store, late
 * names and progress. Functions that take no Error return an exit status. */
#pragma once

#include "cli/common/options.h"
#include "cli/common/terminal.h"
#include "report/grouping.h"
#include "report/request.h"
#include "symbolizer/late_names.h"

#define RECORD_DEFAULT_PATH "retroprof.rprof"

/* Which flags a verb takes beyond --store. */
typedef enum ReadingFlags {
    READING_WINDOW = 1 << 0,
    READING_SELECTORS = 1 << 1,  /* and --debug-dir */
    READING_BASE = 1 << 2,       /* the --base- form of each */
    READING_TABLE = 1 << 3,      /* --json, --no-pager and --full */
    READING_RESIDENT = 1 << 4,   /* no flags: the verb runs for long, and gives memory back */
    READING_ESTIMATES = 1 << 5,  /* --exact */
    READING_OWN_EVENTS = 1 << 6, /* no flags: without --event, the verb chooses for itself */
    READING_ANY_EVENT = 1 << 7,  /* no flags: only another profiler's file needs one chosen */
    READING_SELECTION = READING_WINDOW | READING_SELECTORS,
} ReadingFlags;

/* Starts zeroed, and must not move once started. */
typedef struct Reading {
    const char *verb;
    char **operands;
    Request request;
    Query query; /* the request's, with hooks for progress and late names */
    bool json, is_exact;
    nsec_t time_limit;
    bool keeps_events_apart; /* the verb adds nothing up, so units may differ */
    Terminal terminal;
    OptionList debug_folders;
    LateNames *late_names;
} Reading;

/* Parses the command line, and exits after --help and on wrong usage. */
int reading_start(Reading *reading, const Usage *usage, ReadingFlags flags, int argc, char **argv);
/* For a verb without a command line of its own: resolves the request and makes the query. */
int reading_resolve(Reading *reading, Error *error);
/* Unless the user chose events, selects those of the list that the window has. */
int reading_default_events(Reading *reading, const char *list, Error *error);
/* Unless the user chose otherwise: sets idle threads apart, and with `ranks_code` charges waits and
 * memory to the program's own function, and not to the kernel's or a library's. */
int reading_lead_with_answer(Reading *reading, bool ranks_code);
/* For a table without --by: where an event has no functions to rank, the keys that tell most. */
int reading_default_grouping(Reading *reading, Grouping *grouping);
void reading_clear(Reading *reading);

/* For --by; the target is a Grouping. */
OptionParser option_grouping;
/* The same for the levels of a tree, which cannot be function, module or line. */
OptionParser option_levels;

/* Logs why a query failed. */
int reading_failure(Reading *reading, const Error *error);
/* The same for any result, of which -EDOM is wrong usage. */
int reading_exit_status(Reading *reading, int result, const Error *error);
