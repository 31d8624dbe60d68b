/* The selection as a file. It is made whole before any of it is sent, in a nameless temporary
 * file, so a failure is an error and never a download that looks complete. */
#pragma once

#include "cli/web/question.h"
#include "cli/web/reply.h"

int download_snapshot(const Question *question, Reply *reply, Error *error);
int download_pprof(const Question *question, Reply *reply, Error *error);
