/* The share of the stacks that hold a frame which the page's search field matches. The page asks
 * where its own tree lacks narrow frames. */
#pragma once

#include "cli/web/question.h"
#include "cli/web/reply.h"

int search_route_answer(const Question *question, Reply *reply, Error *error);
