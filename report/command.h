/* Writes the commands that reports suggest, so that a shell reads them back as they were meant. */
#pragma once

#include "base/buffer.h"
#include "report/request.h"

/* Appends the word, in quotes if it needs them. */
void command_append_word(Buffer *command, const char *word);
/* Appends " --NAME VALUE". */
void command_append_option(Buffer *command, const char *name, const char *value);

/* Appends "retroprof VERB" with the request's stores, window and events, and no other selector. */
void command_append_scope(Buffer *command, const char *verb, const Request *request);
/* The same with all of its selectors but the base's. */
void command_append_request(Buffer *command, const char *verb, const Request *request);

/* Appends a sentence. If that quotes a report, as in "see 'retroprof status'", the command gets the
 * request's stores and window, without which it would tell of something else. */
void command_append_sentence(Buffer *text, const char *sentence, const Request *request);
