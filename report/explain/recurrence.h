/* Whether an episode is one of many alike in its own series. */
#pragma once

#include "report/explain/change.h"
#include "report/explain/observed.h"

/* Sets the change's `occurrences`, `interval` and `is_routine`. Returns 0 or -ENOMEM. */
int recurrence_judge(const Observed *observed, const RateEpisodes *episodes,
                     const RateEpisode *episode, Change *change);
