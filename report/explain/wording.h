/* A finding as a row of `explain`, with its sentences and the command that shows its evidence. */
#pragma once

#include "report/explain/finding.h"
#include "report/json.h"

/* `stores` are those that the command must name, or NULL. Returns NULL when out of memory. */
json_t *finding_json(const Finding *finding, bool of_several_hosts, const Query *stores);
