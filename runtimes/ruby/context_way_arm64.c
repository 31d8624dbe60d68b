/* Follows the first instructions of rb_thread_current() to its load of ruby_current_ec, which each
 * of the ABI's ways to a thread-local variable ends in. */
#include "runtimes/ruby/context_way.h"

#define MAX_INSTRUCTIONS 32

/* A register's value: the sum of the thread pointer if it says so, the word at `place` unless that
 * is 0, and a constant. */
typedef struct Sum {
    bool has_thread_pointer;
    uint64_t place;
    int64_t constant;
} Sum;

static Sum sum_of(Sum a, Sum b) {
    return (Sum){a.has_thread_pointer || b.has_thread_pointer, a.place ?: b.place,
                 (int64_t)((uint64_t)a.constant + (uint64_t)b.constant)};
}

/* Returns whether the instruction loads a thread-local variable, whose address is then in `ret`. */
static bool execute(uint32_t instruction, const CodeReader *reader, Sum *registers, Sum *ret) {
    Sum *result = &registers[instruction & 31], base = registers[instruction >> 5 & 31];
    Sum index = registers[instruction >> 16 & 31];
    int64_t immediate = instruction >> 10 & 0xfff;
    if ((instruction & 0xffffffe0) == 0xd53bd040) { /* mrs xd, tpidr_el0 */
        *result = (Sum){.has_thread_pointer = true};
    } else if ((instruction & 0xff800000) == 0x91000000) { /* add xd, xn, #n */
        *result = sum_of(base, (Sum){.constant = immediate << (instruction >> 22 & 1) * 12});
    } else if ((instruction & 0xffe0fc00) == 0x8b000000) { /* add xd, xn, xm */
        *result = sum_of(base, index);
    } else if ((instruction & 0xffe0fc00) == 0xf8606800) { /* ldr xd, [xn, xm] */
        *ret = sum_of(base, index);
        return ret->has_thread_pointer;
    } else if ((instruction & 0xffc00000) == 0xf9400000) { /* ldr xd, [xn, #n] */
        *ret = sum_of(base, (Sum){.constant = immediate * 8});
        *result = (Sum){.place = reader->variable};
        return ret->has_thread_pointer;
    } else if (reader->flow == CODE_CALLS_POINTER) {
        /* A TLS descriptor is a function, and the offset that it returns. */
        registers[0] = (Sum){.place = base.place + sizeof(uint64_t)};
    }
    return false;
}

void ruby_read_context_way(const InspectedFile *file, const Function *function, RubyFacts *facts) {
    Sum registers[32] = {0}, address;
    CodeReader reader = code_reader_of(file, function);
    for (int count = 0; count < MAX_INSTRUCTIONS && code_reader_next(&reader); count++) {
        /* From 3.3 on, the load is in a function of its own on this CPU. */
        if (reader.flow == CODE_CALLS) {
            reader = code_reader_of(file, code_reader_target(&reader));
            continue;
        }
        if (reader.flow != CODE_GOES_ON && reader.flow != CODE_CALLS_POINTER)
            return;
        Cursor text = reader.code;
        cursor_seek(&text, reader.offset - sizeof(uint32_t));
        if (execute(cursor_u32(&text), &reader, registers, &address)) {
            facts->context_way = address.place ? RUBY_CONTEXT_AT_OFFSET : RUBY_CONTEXT_FIXED;
            facts->context_place = address.place;
            facts->context_offset = address.constant;
            return;
        }
    }
}
