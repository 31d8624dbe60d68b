/* The route `threads`: when each thread ran, was ready and was blocked. */
#pragma once

#include "cli/web/question.h"
#include "cli/web/reply.h"

int threads_route_answer(const Question *question, Reply *reply, Error *error);
