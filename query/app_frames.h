/* `--frames app` shows a program's own frames, or of a stack that has none those of its packages.
 * Unlike a kind of frame, that depends on the whole stack. */
#pragma once

#include "query/selection.h"
#include "query/stack_rows.h"
#include "runtimes/origin.h"

/* As frame_origin(), but a frame whose name was lost is nobody's own, in any language. */
FrameOrigin app_frames_origin(Frame *frame);

/* Whether the frame is shown in a stack that has, or has not, any of the program's own. The
 * selection must have FRAMES_APP. */
bool app_frames_show(const Selection *selection, Frame *frame, bool has_own);
bool app_frames_is_own(Frame *frame);

/* As stack_rows_finish(). With FRAMES_APP, `reached` then has only the frames that are shown. */
int app_frames_finish_rows(const Selection *selection, StackRows *rows, const Tree *tree,
                           Frame *frames);
