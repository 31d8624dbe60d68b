#include "symbolizer/unwind/trace.h"

#include "base/units.h"
#include "symbolizer/unwind/row_arm64.h"

#define FUNCTION_MAX_SIZE (256 * KIB)
#define FRAME_MAX_DEPTH (1 << 24)

static int32_t depth_after(int32_t depth, int64_t change) {
    int64_t after = depth - change;
    return depth == DEPTH_UNKNOWN || llabs(after) > FRAME_MAX_DEPTH ? DEPTH_UNKNOWN
                                                                    : (int32_t)after;
}

static int32_t depth_of(const FrameState *state, int number) {
    if (number == UNWIND_FP && state->fp_depth)
        return state->fp_depth;
    return number == UNWIND_SP ? state->sp_depth : DEPTH_UNKNOWN;
}

/* Notes that a register is stored at, or loaded from, that many bytes below the CFA. */
static void move_register(FrameState *state, int number, bool is_load, int32_t depth) {
    int32_t *saved_at = number == UNWIND_LR   ? &state->link_at
                        : number == UNWIND_FP ? &state->fp_at
                                              : NULL;
    if (!saved_at)
        return;
    if (is_load && number == UNWIND_FP)
        state->fp_depth = 0;
    if (!is_load && *saved_at == SAVED_NOWHERE && depth > 0)
        *saved_at = depth;
    else if (is_load && *saved_at == depth)
        *saved_at = SAVED_NOWHERE;
    else if (is_load && *saved_at == SAVED_NOWHERE)
        *saved_at = SAVED_LOST;
}

/* add and sub with a register, and `and` with a constant, whose target is sp. */
static bool sets_sp_otherwise(uint32_t opcode) {
    return (opcode & 0xbfe0001f) == 0x8b20001f || (opcode & 0xff80001f) == 0x9200001f;
}

static void frame_state_apply(FrameState *state, const Instruction *in) {
    Access access;
    Addition addition;
    if (instruction_accesses(in, &access)) {
        int32_t depth = depth_after(depth_of(state, access.base), access.offset);
        move_register(state, access.first, access.is_load, depth);
        move_register(state, access.second, access.is_load, depth_after(depth, sizeof(uint64_t)));
        if (access.base == UNWIND_SP)
            state->sp_depth = depth_after(state->sp_depth, access.base_change);
    } else if (instruction_adds(in, &addition)) {
        int32_t depth = depth_after(depth_of(state, addition.source), addition.amount);
        if (addition.target == UNWIND_SP)
            state->sp_depth = depth;
        else if (addition.target == UNWIND_FP)
            state->fp_depth = MAX(depth, 0);
    } else if (sets_sp_otherwise(in->opcode)) {
        state->sp_depth = DEPTH_UNKNOWN;
    } else if (instruction_flow(in) == FLOW_CALL && state->link_at == SAVED_NOWHERE) {
        state->link_at = SAVED_LOST;
    }
}

static struct unwind_row frame_state_row(const FrameState *state) {
    bool by_fp = state->fp_depth > 0;
    return row_of_frame(by_fp ? UNWIND_FP : UNWIND_SP, by_fp ? state->fp_depth : state->sp_depth,
                        state->link_at, state->fp_at);
}

static bool is_as_on_entry(const FrameState *state) {
    return state->sp_depth == 0 && state->link_at == SAVED_NOWHERE;
}

static bool frame_state_agrees(const FrameState *a, const FrameState *b) {
    return a->sp_depth == b->sp_depth || (a->fp_depth > 0 && a->fp_depth == b->fp_depth);
}

int trace_init(Trace *trace, size_t budget) {
    *trace = (Trace){.budget = budget,
                     .places = calloc(FUNCTION_MAX_SIZE / INSTRUCTION_SIZE, sizeof(uint32_t))};
    return trace->places ? 0 : -ENOMEM;
}

void trace_clear(Trace *trace) {
    free(TAKE_PTR(trace->places));
    array_clear(&trace->steps);
    array_clear(&trace->branches);
    array_clear(&trace->returns);
}

static void push(Trace *trace, Steps *steps, Step step) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an array with room has items. */
    if (ARRAY_PUSH(steps, step) < 0) {
        trace->out_of_memory = true;
        trace->is_sound = false;
    }
}

static const Step *step_at(const Trace *trace, size_t offset) {
    uint32_t place = trace->places[offset / INSTRUCTION_SIZE];
    return place ? &trace->steps.items[place - 1] : NULL;
}

/* Without a symbol, a jump that has no frame may as well be to another function, which is then
 * followed as a part of this one. Its rules come out the same. */
static void jump(Trace *trace, Step from, uint64_t target) {
    if (target < trace->code.size) {
        push(trace, &trace->branches, (Step){target, from.state, from.is_guess});
    } else if (is_as_on_entry(&from.state)) {
        trace->tail_call = trace->address + target;
    }
}

static void follow(Trace *trace, Step step) {
    for (; step.offset + INSTRUCTION_SIZE <= trace->code.size; step.offset += INSTRUCTION_SIZE) {
        const Step *known = step_at(trace, step.offset);
        if (known || trace->budget == 0) {
            trace->is_sound &=
                known && (step.is_guess || frame_state_agrees(&known->state, &step.state));
            return;
        }
        trace->budget--;
        push(trace, &trace->steps, step);
        if (trace->out_of_memory)
            return;
        trace->places[step.offset / INSTRUCTION_SIZE] = trace->steps.count;
        trace->end = MAX(trace->end, step.offset + INSTRUCTION_SIZE);

        Instruction in = instruction_at(trace->code, step.offset);
        Flow flow = instruction_flow(&in);
        frame_state_apply(&step.state, &in);
        if (flow == FLOW_BRANCH || flow == FLOW_JUMP)
            jump(trace, step, step.offset + INSTRUCTION_SIZE + in.immediate);
        if (flow == FLOW_CALL)
            push(trace, &trace->returns, (Step){step.offset + INSTRUCTION_SIZE, step.state, true});
        if (flow == FLOW_RETURN)
            trace->is_sound &= is_as_on_entry(&step.state);
        if (flow == FLOW_TABLE_JUMP && (!trace->table_jump.offset || !is_as_on_entry(&step.state)))
            trace->table_jump = step;
        trace->has_exit |=
            flow == FLOW_RETURN || (flow == FLOW_TABLE_JUMP && is_as_on_entry(&step.state));
        if (flow == FLOW_CALL || flow >= FLOW_JUMP)
            return;
    }
}

/* Another function follows a call that does not return. It starts by making a frame. */
static bool starts_function(const Trace *trace, size_t offset) {
    Instruction in = instruction_at(trace->code, code_skip_padding(trace->code, offset));
    FrameState state = {0};
    frame_state_apply(&state, &in);
    return !trace->is_bounded && (in.opcode == OPCODE_SIGN_LINK || state.sp_depth > 0);
}

static void follow_all(Trace *trace) {
    while (trace->is_sound && trace->branches.count + trace->returns.count > 0) {
        bool is_branch = trace->branches.count > 0;
        Steps *steps = is_branch ? &trace->branches : &trace->returns;
        Step step = steps->items[--steps->count];
        if (is_branch || !starts_function(trace, step.offset))
            follow(trace, step);
    }
}

static bool is_hole(const Trace *trace, size_t offset) {
    uint32_t opcode = instruction_at(trace->code, offset).opcode;
    return !step_at(trace, offset) && opcode != OPCODE_NOP && opcode != 0;
}

bool trace_function(Trace *trace, uint64_t address, Cursor code, bool is_bounded) {
    ARRAY_FOREACH(step, &trace->steps)
        trace->places[step->offset / INSTRUCTION_SIZE] = 0;
    trace->steps.count = trace->branches.count = trace->returns.count = 0;
    trace->address = address;
    trace->code = cursor_slice(&code, MIN(cursor_left(&code), (size_t)FUNCTION_MAX_SIZE));
    trace->is_bounded = is_bounded;
    trace->table_jump = (Step){0};
    trace->end = trace->tail_call = 0;
    trace->has_exit = false;
    trace->is_sound = address % INSTRUCTION_SIZE == 0;
    push(trace, &trace->branches, (Step){0});
    follow_all(trace);

    size_t end = !trace->table_jump.offset ? 0 : is_bounded ? trace->code.size : trace->end;
    for (size_t at = 0; trace->is_sound && at + INSTRUCTION_SIZE <= end; at += INSTRUCTION_SIZE)
        if (is_hole(trace, at)) {
            push(trace, &trace->branches, (Step){at, trace->table_jump.state, true});
            follow_all(trace);
        }
    /* One that never returns must at least have saved the return address. */
    bool has_frame = false;
    ARRAY_FOREACH(step, &trace->steps)
        has_frame |= step->state.link_at > 0;
    return trace->is_sound && trace->end > 0 && (trace->has_exit || has_frame || is_bounded);
}

size_t trace_first_hole(const Trace *trace) {
    size_t at = 0;
    while (at < trace->end && !is_hole(trace, at))
        at += INSTRUCTION_SIZE;
    return at;
}

void trace_add_rules(const Trace *trace, Rules *rules) {
    size_t end = trace->is_bounded ? trace->end : trace_first_hole(trace);
    for (size_t at = 0; at < end; at += INSTRUCTION_SIZE)
        if (step_at(trace, at))
            rules_add(rules, RULES_INFERRED, trace->address + at,
                      trace->address + at + INSTRUCTION_SIZE,
                      frame_state_row(&step_at(trace, at)->state));
}

size_t trace_next_dead_end(Trace *trace) {
    size_t at = INSTRUCTION_SIZE - trace->address % INSTRUCTION_SIZE;
    for (; at < trace->code.size && trace->budget > 0; at += INSTRUCTION_SIZE, trace->budget--) {
        Instruction in = instruction_at(trace->code, at - INSTRUCTION_SIZE);
        if (instruction_flow(&in) >= FLOW_JUMP)
            break;
    }
    return at;
}
