/* One chunk of a JFR file, in memory. A value is only a type and a place, and is decoded when it is
 * asked for, so that the many events that say nothing of stacks cost next to nothing.
 *
 * A value that is missing has no type, and gives 0, "" or further missing values. Damage is sticky.
 * Constants can refer to each other without end, so all work is charged to a budget in proportion
 * to the chunk's size, and a chunk that overdraws it counts as damaged. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "formats/foreign/jfr_types.h"

#define JFR_MAGIC "FLR" /* and a NUL */

typedef struct JfrValue {
    const JfrClass *type;
    size_t offset;
} JfrValue;

/* Starts zeroed. */
typedef struct JfrChunk {
    uint64_t file_offset;
    Buffer data;
    nsec_t start, duration;
    uint64_t start_ticks, ticks_a_second;
    JfrTypes types;
    Table constants; /* their offsets, by type and key */
    uint64_t budget;
    size_t event_offset; /* of the last one that was given out */
    const char *fault;
} JfrChunk;

/* Replaces the chunk with the file's next. Returns 1, or 0 at the end. */
int jfr_chunk_read(JfrChunk *chunk, FILE *file, Error *error);
void jfr_chunk_clear(JfrChunk *chunk);
/* Fails with the place of the damage, if any was met. */
int jfr_chunk_check(const JfrChunk *chunk, Error *error);

/* `position` starts at 0. False at the end, or after damage. */
bool jfr_next_event(JfrChunk *chunk, size_t *position, JfrValue *ret);

/* For a constant's key, this is the constant. For an array, see jfr_array_length(). */
JfrValue jfr_field(JfrChunk *chunk, JfrValue value, const char *name);
uint64_t jfr_number(JfrChunk *chunk, JfrValue value);
/* Of a string, or of a type that wraps one, such as a symbol. It lasts until `room` changes. */
const char *jfr_text(JfrChunk *chunk, JfrValue value, Buffer *room);
/* Leaves `array` at its first element. */
uint64_t jfr_array_length(JfrChunk *chunk, JfrValue *array);
void jfr_array_advance(JfrChunk *chunk, JfrValue *element);

nsec_t jfr_span_of_ticks(const JfrChunk *chunk, int64_t ticks);
