#include "symbolizer/unwind/trace.h"

#include "base/units.h"

#define FUNCTION_MAX_SIZE (128 * KIB)

int trace_init(Trace *trace, size_t budget) {
    *trace = (Trace){.places = calloc(FUNCTION_MAX_SIZE, sizeof(*trace->places)), .budget = budget};
    return trace->places ? 0 : -ENOMEM;
}

void trace_clear(Trace *trace) {
    free(trace->places);
    array_clear(&trace->steps);
    array_clear(&trace->branches);
    array_clear(&trace->returns);
}

static void add_step(Trace *trace, Steps *list, Step step) {
    if (ARRAY_PUSH(list, step) < 0)
        trace->out_of_memory = true;
}

/* Returns false where the path ends because its instruction is known already, or cannot be. */
static bool record(Trace *trace, Step step) {
    uint32_t place = trace->places[step.offset];
    if (place > 0) {
        const Step *known = &trace->steps.items[place - 1];
        if (!step.is_guess && known->offset == step.offset &&
            !frame_state_agrees(&known->state, &step.state))
            trace->is_sound = false;
        return false;
    }
    if (step.size == 0 || trace->budget == 0) {
        trace->is_sound &= step.is_guess;
        return false;
    }
    trace->budget--;
    add_step(trace, &trace->steps, step);
    for (uint32_t i = 0; i < step.size; i++)
        trace->places[step.offset + i] = trace->steps.count;
    trace->end = MAX(trace->end, step.offset + step.size);
    return !trace->out_of_memory;
}

static bool has_frame(const FrameState *state) {
    return state->rsp_depth != FRAME_STATE_ON_ENTRY.rsp_depth && !state->is_lost &&
           !state->is_outermost;
}

/* Whether the code after a call looks like the next function. */
static bool looks_like_start(const Trace *trace, size_t offset) {
    Cursor rest = trace->code;
    cursor_seek(&rest, code_skip_padding(rest, offset));
    Instruction first = instruction_decode(rest);
    if (code_is_signal_trampoline(rest) || first.opcode == (OPCODE_0F | 0x1e)) /* endbr64 */
        return true;
    FrameState state = FRAME_STATE_ON_ENTRY;
    frame_state_apply(&state, &first);
    bool is_prologue = state.rsp_depth > FRAME_STATE_ON_ENTRY.rsp_depth;
    return (trace->address + rest.offset) % FUNCTION_ALIGNMENT == 0 &&
           (trace->doubts_calls || is_prologue);
}

/* Asked of a call's return address, once every other path is known. */
static bool is_past_end(const Trace *trace, uint32_t offset) {
    Instruction next = instruction_at(trace->code, offset);
    return next.size == 0 || next.opcode == 0xcc ||
           (!trace->is_bounded && offset >= trace->end && looks_like_start(trace, offset));
}

static void follow(Trace *trace, Step step) {
    for (Flow flow = FLOW_ON;
         (flow == FLOW_ON || flow == FLOW_BRANCH) && step.offset < trace->code.size;) {
        Instruction instruction = instruction_at(trace->code, step.offset);
        step.size = instruction.size;
        if (!record(trace, step))
            return;
        flow = instruction_flow(&instruction);
        if ((flow == FLOW_RETURN && has_frame(&step.state)) ||
            (step.state.is_lost && !step.state.is_outermost &&
             step.state.rsp_depth != DEPTH_UNKNOWN && !trace->is_bounded))
            trace->is_sound = false;
        trace->has_return |= flow == FLOW_RETURN;
        if (flow == FLOW_TABLE_JUMP && step.state.rsp_depth > trace->table_jump.state.rsp_depth)
            trace->table_jump = step;

        frame_state_apply(&step.state, &instruction);
        step.offset += instruction.size;
        uint64_t target = step.offset + (uint64_t)instruction.immediate;
        /* Without a frame, a jump past all that is known so far is likely a tail call. */
        bool leaves = flow == FLOW_JUMP && !trace->is_bounded && !has_frame(&step.state) &&
                      target > trace->end + 4 * KIB;
        if ((flow == FLOW_BRANCH || flow == FLOW_JUMP) && target < trace->code.size && !leaves)
            add_step(trace, &trace->branches, (Step){target, 0, step.state, step.is_guess});
        else if (flow == FLOW_JUMP && !has_frame(&step.state))
            trace->tail_call = trace->address + target;
        if (flow == FLOW_CALL)
            add_step(trace, &trace->returns, (Step){step.offset, 0, step.state, true});
    }
}

/* Of the last few, which is near enough and takes constant time. */
static Step take_lowest(Steps *list) {
    Step *last = &list->items[--list->count], *lowest = last;
    for (Step *step = last - MIN(list->count, (size_t)64); step < last; step++)
        if (step->offset < lowest->offset)
            lowest = step;
    Step taken = *lowest;
    *lowest = *last;
    return taken;
}

static void follow_all(Trace *trace, Step first) {
    follow(trace, first);
    while (trace->is_sound && trace->branches.count + trace->returns.count > 0) {
        Steps *list = trace->branches.count > 0 ? &trace->branches : &trace->returns;
        Step step = take_lowest(list);
        if (list == &trace->branches || !is_past_end(trace, step.offset))
            follow(trace, step);
    }
}

static void follow_table_targets(Trace *trace) {
    for (size_t offset = 0; offset < (trace->is_bounded ? trace->code.size : trace->end) &&
                            trace->table_jump.size > 0 && trace->is_sound;
         offset++) {
        if (trace->places[offset] > 0)
            continue;
        offset = code_skip_padding(trace->code, offset);
        if (offset < (trace->is_bounded ? trace->code.size : trace->end))
            follow_all(trace, (Step){offset, 0, trace->table_jump.state, true});
    }
}

static void trace_once(Trace *trace, bool doubts_calls) {
    memset(trace->places, 0, trace->end * sizeof(*trace->places));
    trace->steps.count = trace->branches.count = trace->returns.count = trace->end = 0;
    trace->table_jump = (Step){0};
    trace->doubts_calls = doubts_calls;
    trace->is_sound = true;
    trace->has_return = false;
    trace->tail_call = 0;
    follow_all(trace, (Step){.state = FRAME_STATE_ON_ENTRY});
    follow_table_targets(trace);
}

bool trace_function(Trace *trace, uint64_t address, Cursor code, bool is_bounded) {
    trace->address = address;
    trace->code = cursor_slice(&code, MIN(cursor_left(&code), FUNCTION_MAX_SIZE));
    trace->is_bounded = is_bounded;
    trace_once(trace, false);
    if (!trace->is_sound && !is_bounded)
        trace_once(trace, true);
    if (!trace->is_sound || trace->end == 0)
        return false;
    /* A piece from the middle of a function can pass for one that ends in a tail call. */
    bool makes_frame = false;
    ARRAY_FOREACH(step, &trace->steps)
        makes_frame |= has_frame(&step->state);
    return is_bounded || trace->has_return ||
           (address % FUNCTION_ALIGNMENT == 0 && (makes_frame || trace->steps.count <= 2));
}

void trace_add_rules(const Trace *trace, Rules *rules) {
    for (uint32_t offset = 0, next; offset < trace->end; offset = next) {
        next = offset + 1;
        if (trace->places[offset] == 0)
            continue;
        const Step *step = &trace->steps.items[trace->places[offset] - 1];
        next = step->offset + step->size;
        struct unwind_row row = frame_state_row(&step->state);
        if (row.kind != UNWIND_NO_RULE)
            rules_add(rules, RULES_INFERRED, trace->address + offset, trace->address + next, row);
    }
}

size_t trace_first_hole(const Trace *trace) {
    size_t offset = 0;
    while (offset < trace->end) {
        size_t next =
            trace->places[offset] > 0 ? offset + 1 : code_skip_padding(trace->code, offset);
        if (next == offset)
            break;
        offset = next;
    }
    return offset;
}

size_t trace_next_dead_end(Trace *trace) {
    size_t offset = 0;
    for (Flow flow = FLOW_ON; flow < FLOW_JUMP && offset < trace->code.size && trace->budget > 0;) {
        Instruction instruction = instruction_at(trace->code, offset);
        flow = instruction.size > 0 ? instruction_flow(&instruction) : FLOW_STOP;
        offset += MAX(instruction.size, (size_t)1);
        trace->budget--;
        if (flow == FLOW_CALL && looks_like_start(trace, offset))
            break;
    }
    return MAX(offset, (size_t)1);
}
