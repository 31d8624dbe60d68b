/* A verb describes its command line once; parsing, --help and the messages for wrong usage follow.
 *
 *     const char *output = NULL;
 *     const Option options[] = {
 *         {"output", 'o', "FILE", "Where to write", option_string, &output},
 *         {0},
 *     };
 *     const Usage usage = {.synopsis = "-o FILE", .description = "...", .options = options};
 *     char **operands = options_parse(&usage, argc, argv);
 */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/log.h"

typedef struct Option Option;

/* Stores `value` in option->target. `error` says what was expected: the caller adds the flag and
 * the value. */
typedef int OptionParser(const Option *option, const char *value, Error *error);

struct Option {
    const char *name;
    char letter;            /* or 0 */
    const char *value_name; /* NULL if it takes no value */
    const char *help;       /* NULL hides it, which suits an alias */
    OptionParser *parse;
    void *target;
};

typedef ARRAY(const char *) OptionList;

OptionParser option_flag;     /* bool */
OptionParser option_string;   /* const char * */
OptionParser option_list;     /* OptionList, which the verb clears */
OptionParser option_folders;  /* likewise, of folders that exist */
OptionParser option_unsigned; /* uint32_t */
OptionParser option_span;     /* nsec_t, above 0 */

typedef struct Usage {
    const char *synopsis;                /* what follows "retroprof VERB" */
    const char *description;             /* lines of at most 80 columns */
    const char *examples;                /* a command or a "# comment" a line, or NULL */
    const Option *options;               /* ends with {0}; may be NULL */
    const Option *const *shared_options; /* more such lists, ended by NULL; may be NULL */
    const char *operand;                 /* the name of the one operand that it requires, or NULL */
    bool takes_command;                  /* any operands, the first of which ends the options */
} Usage;

/* Returns the operands, which end with NULL. Exits after --help and on wrong usage. */
char **options_parse(const Usage *usage, int argc, char **argv);

/* Logs the message, points to the verb's help and returns EXIT_USAGE. */
int usage_error(const char *verb, const char *format, ...) PRINTF_LIKE(2, 3);

/* These log a message and return EXIT_FAILURE. */
int exit_failure(const Error *error);
int exit_out_of_memory(void);

/* For a parser of a uint32_t from 1 to `max`. */
int option_up_to(const Option *option, const char *value, uint32_t max, Error *error);
