#include "daemon/pipeline/lines.h"

#include "runtimes/origin.h"

#define PARSER_PATIENCE NSEC_PER_MINUTE
#define CACHE_PATIENCE (500 * NSEC_PER_MSEC)

void lines_request(const RawSample *sample, const Mapping *mapping) {
    const Process *process = sample->process;
    FileRoute route = {process->recent_tid, process->info.parent_pid, mapping->start, mapping->end};
    mapped_file_open_lines(mapping->file, route, process_job_owner(process));
}

static bool is_worth_a_wait(const Binary *binary, uint64_t max_size, nsec_t now) {
    const BinaryLines *lines = &binary->lines;
    return (lines->state == LINES_OPENING || lines->state == LINES_INDEXING) &&
           now - lines->asked_at <
               (index_lines_size(binary->index) <= max_size ? PARSER_PATIENCE : CACHE_PATIENCE);
}

bool lines_are_coming(const Binaries *binaries, const RawSample *sample, uint64_t max_size,
                      nsec_t now) {
    /* BPF has a file's rules only after a hand-over, whose sample has asked for its lines. */
    bool may_have_new_files = sample->first_new_word != SIZE_MAX || sample->record.is_32_bit;
    if (!may_have_new_files && !binaries_await_lines(binaries))
        return false;
    const Mapping *mapping = NULL;
    bool are_coming = false;
    for (size_t i = sample->record.kernel_words; i < sample->record.word_count; i++) {
        uint64_t word = sample->words[i];
        if (word_type(word) != WORD_NATIVE ||
            (mapping && word >= mapping->start && word < mapping->end))
            continue;
        mapping = address_space_find(sample->space, word);
        if (!mapping || !mapping->file || !mapped_file_index(mapping->file))
            continue;
        if (mapping->file->binary->lines.state == LINES_UNASKED)
            lines_request(sample, mapping);
        are_coming |= is_worth_a_wait(mapping->file->binary, max_size, now);
    }
    return are_coming;
}

void lines_choose(LinesMode mode, Frame *const *stack, uint32_t *lines, size_t depth) {
    if (mode == KEEP_ALL_LINES)
        return;
    bool lacks_any = mode == KEEP_INNERMOST_LINES, lacks_language = lacks_any,
         lacks_own = lacks_any;
    for (size_t i = depth; i-- > 0;) {
        if (!lines[i])
            continue;
        bool is_first_of_language = lacks_language && stack[i]->kind != FRAME_NATIVE;
        bool is_first_own = lacks_own && frame_origin(stack[i]) == ORIGIN_APP;
        if (!lacks_any && !is_first_of_language && !is_first_own)
            lines[i] = 0;
        lacks_any = false;
        lacks_language &= !is_first_of_language;
        lacks_own &= !is_first_own;
    }
}
