/* Each gap between the described functions is read from its start, one function after another.
 * Code whose trace is not believed stays without rules, so the unwinder tries the frame pointer. */
#include "symbolizer/unwind/inference.h"

#include "symbolizer/unwind/trace.h"

/* Per file: about half a second. */
#define INSTRUCTIONS_MAX (8 << 20)

typedef struct Inference {
    const Functions *functions;
    Rules *rules;
    Functions *found;
    Trace trace;
} Inference;

/* Assembly shares the ends of functions. One that goes on in code that is known to have no frame
 * has none either. The inferred rules are in order, as the gaps are. */
static bool joins_frameless_code(const Inference *inference) {
    const Trace *trace = &inference->trace;
    const Rules *rules = inference->rules;
    const RuleSpan *spans = rules->layers[RULES_INFERRED].items;
    size_t count = rules->layers[RULES_INFERRED].count;
    uint64_t target = trace->tail_call - rules->start;
    size_t at = COUNT_LEADING(i, count, spans[i].end <= target);
    return trace->is_sound && trace->end > 0 && trace->tail_call && at < count &&
           spans[at].start <= target && row_is_frameless(spans[at].row);
}

/* Reads the function at the start of `code`, and returns how far on to look for the next. */
static size_t infer_function(Inference *inference, uint64_t address, Cursor code) {
    const Function *known = functions_find(inference->functions, address);
    size_t size = cursor_left(&code);
    bool is_inside = known && known->start <= address;
    bool is_bounded = known && known->start == address;
    if (known)
        size = MIN(size, known->start + (is_inside ? known->size : 0) - address);

    if (code_is_signal_trampoline(code)) {
        /* An interrupt in its system call finds the address after it. */
        rules_add_signal_trampoline(inference->rules, address,
                                    address + SIGNAL_TRAMPOLINE_SIZE + 1);
        return SIGNAL_TRAMPOLINE_SIZE;
    }
    Trace *trace = &inference->trace;
    if (!trace_function(trace, address, cursor_slice(&code, size), is_bounded) &&
        !joins_frameless_code(inference))
        return is_bounded ? size : trace_next_dead_end(trace);
    trace_add_rules(trace, inference->rules);
    if (is_bounded && known->source != FUNCTION_LABEL)
        return size;
    size = trace_first_hole(trace);
    if (!is_inside || is_bounded)
        functions_add(inference->found, address, size, NULL, FUNCTION_NAMELESS);
    return size;
}

static void infer_range(Inference *inference, const ElfFile *file, uint64_t start, uint64_t end) {
    Cursor code = elf_file_at(file, start);
    code = cursor_slice(&code, MIN(end - start, code.size));
    for (size_t offset = 0; offset < code.size && inference->trace.budget > 0;) {
        size_t unpadded = code_skip_padding(code, offset);
        /* A function may itself start with a nop. */
        const Function *known = functions_find(inference->functions, start + unpadded);
        if (known && known->start >= start + offset && known->start < start + unpadded &&
            !code_is_signal_trampoline(elf_file_at(file, start + unpadded)))
            unpadded = known->start - start;
        if (unpadded >= code.size)
            break;
        cursor_seek(&code, unpadded);
        offset = unpadded + infer_function(inference, start + unpadded, code);
    }
}

/* Sections tell code from the constants that share its segment in older layouts. */
static void infer_gap(Inference *inference, const ElfFile *file, AddressRange gap) {
    if (file->sections.count == 0)
        infer_range(inference, file, gap.start, gap.end);
    ARRAY_FOREACH(section, &file->sections) {
        uint64_t start = MAX(gap.start, section->address);
        uint64_t end = MIN(gap.end, section->address + section->size);
        if ((section->flags & SHF_EXECINSTR) && start < end)
            infer_range(inference, file, start, end);
    }
}

int inference_fill_gaps(const ElfFile *file, const Functions *functions, Rules *rules,
                        Functions *found) {
    CLEANUP(array_clear) AddressRanges gaps = {0};
    Inference inference = {functions, rules, found};
    int r = trace_init(&inference.trace, INSTRUCTIONS_MAX) ?: rules_gaps(rules, &gaps);
    for (size_t i = 0; i < gaps.count && r == 0 && inference.trace.budget > 0; i++) {
        infer_gap(&inference, file, gaps.items[i]);
        r = inference.trace.out_of_memory ? -ENOMEM : 0;
    }
    trace_clear(&inference.trace);
    return r;
}
