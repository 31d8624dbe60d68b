/* Mistakes that only the store's content reveals. Those that return an int return an exit status.
 */
#pragma once

#include "cli/common/reading.h"
#include "query/profile.h"
#include "report/grouping.h"

/* Logs `opening` with why the request has no samples. It is wrong
 * usage only if the selection names an event that does not exist. */
int hint_empty_selection(Reading *reading, const Request *request, const char *opening);

/* Refuses a key that is taken for a label which no selected sample has. If it is that of
 * another event, it only says so. */
int hint_check_grouping(Reading *reading, const Grouping *grouping);

/* Refuses an unknown event, and to add up events of different units. */
int hint_check_events(Reading *reading);

/* Says why samples gave no row of code, if there are any samples. */
void hint_no_frames(const Reading *reading, const Coverage *coverage);

/* Says that no frame has that name, and which come closest. */
void hint_no_such_function(const Reading *reading, const Profile *profile, const char *function);
