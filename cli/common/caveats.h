/* What a reader should know of a report's frames: how to name those that have no name, and that
 * the JIT blurs inlined Java methods. These go to standard error, and not into JSON. */
#pragma once

#include "cli/common/terminal.h"
#include "report/ranking.h"

void caveats_log_ranking(Terminal *terminal, const Ranking *ranking, const Selection *selection);
void caveats_log_profile(Terminal *terminal, const Profile *profile);
