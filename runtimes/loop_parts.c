#include "runtimes/loop_parts.h"

/* The loop has too large a frame for tail calls, so whatever it jumps to is a part of itself. */
void loop_mark_cold_parts(const InspectedFile *file, uint64_t loop_address) {
    CodeReader reader = code_reader_of(file, inspected_function_at(file, loop_address));
    while (code_reader_next(&reader)) {
        Function *target = reader.flow == CODE_CALLS ? NULL : code_reader_target(&reader);
        if (target && !target->name)
            target->role = ROLE_LOOP;
    }
}
