/* The files of cli/web/page, compiled in. */
#pragma once

#include "base/embedded.h"

/* What the server offers. */
extern const EmbeddedFile page_files[];

/* One file: a saved flame graph with its script and style inline, and this in place of its data. */
extern const EmbeddedFile saved_page[];
#define SAVED_PAGE_DATA "@PROFILE@"
