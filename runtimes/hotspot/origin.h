/* Whose code a frame in a JVM is. */
#pragma once

#include "base/frame.h"

/* As RuntimeOps.origin. */
FrameOrigin hotspot_origin(const Frame *frame);
/* Also of a name that goes on with a method. */
FrameOrigin hotspot_class_origin(const char *name);
