/* Makes a profile of millions of frames small enough to draw, by leaving out the narrow ones.
 *
 * A report merges the frames that have one name, so a frame's own width does not decide. The widths
 * of all frames with the same path of names are summed in a table of counters, by a hash of that
 * path. Paths that share a counter only seem wider, so nothing that is wide enough is left out. */
#pragma once

#include "query/profile.h"

/* It has its own nodes and entries, and borrows the rest. */
typedef struct WideProfile {
    Profile profile;
    uint32_t rest_frame; /* ends the stacks that were cut short; it is not among the frames */
} WideProfile;

/* `name_ids` is by frame, and equal for those that are to be merged. */
int narrow_frames_drop(const Profile *whole, const uint32_t *name_ids, double min_share,
                       WideProfile *ret);
void wide_profile_clear(WideProfile *wide);
