/* The labels that Pyroscope files a sample under. A tenant may have only a few thousand
 * combinations, so nothing that changes with each start (pids, container ids, the random part of a
 * pod's name) is among them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "store/record.h"

/* Pyroscope takes 30 labels, its own among them, and values of 2048 bytes. */
#define SERIES_MAX_GIVEN_LABELS 16
#define SERIES_MAX_GIVEN_LENGTH 1024

/* Appends the sample's labels as "KEY=VALUE\n" lines of printable text. With `as_other`, its
 * service is SERVICE_OTHER. */
void series_append(const Sample *sample, bool with_host, bool as_other, Buffer *lines);

/* A label that has too many values for a series, such as a class or a file, and so is shown as the
 * stack's leaf; or NULL. */
const char *series_leaf(const Sample *sample);

/* Whether the user may give `text` as a KEY=VALUE label. Only OTLP takes a key with dots,
 * which is left to the caller. */
int series_check_given_label(const char *text, Error *error);
