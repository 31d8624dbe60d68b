#include "daemon/pipeline/raw_sample.h"

#include "base/cursor.h"

void hand_over_free(HandOver *hand_over) {
    if (!hand_over)
        return;
    buffer_clear(&hand_over->stack.content);
    buffer_clear(&hand_over->outer_stack.content);
    free(hand_over);
}

static bool extend_copy(StackBytes *copy, const struct stack_page_record *page) {
    if (copy->content.bytes.count == 0)
        copy->address = page->address;
    uint64_t offset = page->address - copy->address;
    if (offset < copy->content.bytes.count || offset >= STACK_COPY_MAX_SIZE)
        return false;

    /* Pages that could not be read get bytes that are no address; zeros would end a walk as whole.
     */
    size_t hole = offset - copy->content.bytes.count;
    uint8_t *filler = buffer_extend(&copy->content, hole);
    if (filler)
        memset(filler, 0xff, hole);
    buffer_append(&copy->content, page->bytes, page->size);
    return true;
}

void hand_over_add_page(HandOver *hand_over, const struct stack_page_record *page) {
    if (hand_over->outer_stack.content.bytes.count > 0 || !extend_copy(&hand_over->stack, page))
        extend_copy(&hand_over->outer_stack, page);
}

static bool read_copy(const StackBytes *copy, uint64_t address, __u64 *ret) {
    Cursor stack = cursor_of(copy->content.bytes.items, copy->content.bytes.count);
    cursor_seek(&stack, address - copy->address);
    *ret = cursor_u64(&stack);
    return !stack.failed;
}

bool hand_over_read(const HandOver *hand_over, uint64_t address, __u64 *ret) {
    return read_copy(&hand_over->stack, address, ret) ||
           read_copy(&hand_over->outer_stack, address, ret);
}

RawSample *raw_sample_new(const struct sample_record *record, Process *process,
                          HandOver *hand_over) {
    size_t size = record->word_count * sizeof(__u64);
    RawSample *sample = malloc(sizeof(*sample) + size);
    if (!sample) {
        hand_over_free(hand_over);
        return NULL;
    }
    *sample = (RawSample){
        .record = *record,
        .words = sample->first_words,
        .process = process_ref(process),
        .hand_over = hand_over,
        .first_new_word = hand_over ? record->word_count : SIZE_MAX,
    };
    memcpy(sample->words, record + 1, size);
    if (record->status == WALK_NEEDS_DAEMON && !hand_over)
        sample->record.status = WALK_STACK_COPY_SHORT;
    return sample;
}

static void free_words(RawSample *sample) {
    if (sample->words != sample->first_words)
        free(sample->words);
}

int raw_sample_set_words(RawSample *sample, const __u64 *words, size_t count) {
    __u64 *copy = reallocarray(NULL, MAX(count, 1), sizeof(*copy));
    if (!copy)
        return -ENOMEM;
    free_words(sample);
    sample->words = memcpy(copy, words, count * sizeof(*copy));
    sample->record.word_count = count;
    return 0;
}

void raw_sample_add_capture(RawSample *sample, unsigned id) {
    const RemoteCapture *capture = sample->capture;
    size_t count = sample->record.word_count;
    __u64 words[SAMPLE_MAX_WORDS];
    memcpy(words, sample->words, count * sizeof(*words));
    for (size_t i = 0; i < capture->words.count && count < SAMPLE_MAX_WORDS; i++)
        words[count++] = capture->words.items[i];
    if (raw_sample_set_words(sample, words, count) < 0)
        return;
    sample->record.capture.runtime = id;
    sample->record.capture.status = capture->status;
}

void raw_sample_free(RawSample *sample) {
    if (!sample)
        return;
    hand_over_free(sample->hand_over);
    address_space_unref(sample->space);
    process_unref(sample->process);
    array_clear(&sample->generated);
    free_words(sample);
    free(sample->detail);
    free(sample->still);
    free(sample);
}

void raw_sample_cut_at_stale_code(RawSample *sample) {
    const StaleCode *stale = &sample->process->stale;
    struct sample_record *record = &sample->record;
    if ((nsec_t)record->header.time >= stale->until)
        return;
    for (size_t i = record->kernel_words; i < record->word_count; i++) {
        if (sample->words[i] < stale->start || sample->words[i] >= stale->end)
            continue;
        const Mapping *now = address_space_find(sample->space, sample->words[i]);
        if (now && now->file && now->file->inode == stale->inode &&
            now->start - now->file_offset == stale->origin)
            continue;
        record->word_count = i + 1;
        record->status = WALK_RULES_LATE;
        sample->first_new_word = i;
        hand_over_free(TAKE_PTR(sample->hand_over));
    }
}

const __u64 *raw_sample_thread_word(const RawSample *sample) {
    const struct sample_record *record = &sample->record;
    for (size_t i = record->kernel_words; record->capture.runtime && i < record->word_count; i++)
        if (captured_kind(sample->words[i]) == CAPTURED_THREAD)
            return &sample->words[i];
    return NULL;
}

size_t raw_sample_size(const RawSample *sample) {
    return sizeof(*sample) + sample->record.word_count * sizeof(__u64) +
           (sample->detail ? sizeof(*sample->detail) : 0) +
           (sample->hand_over ? sizeof(HandOver) + sample->hand_over->stack.content.bytes.capacity +
                                    sample->hand_over->outer_stack.content.bytes.capacity
                              : 0);
}
