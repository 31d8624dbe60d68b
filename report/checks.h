/* Mistakes in a request that only the store can show. Each check fails with -EDOM and a message
 * that names the flag, or as the queries that it makes do. */
#pragma once

#include "query/query.h"
#include "report/grouping.h"

/* Refuses an event that neither retroprof nor the store knows. */
int check_event_names(const Query *query, Error *error);

/* Refuses to add up events of different units, such as cpu and disk. */
int check_event_units(const Query *query, Error *error);

/* Refuses a key that is taken for a label which no selected sample has. */
int check_grouping(const Query *query, const Grouping *grouping, Error *error);
/* Whether any selected sample has it. */
bool check_has_label(const Query *query, const char *label);
