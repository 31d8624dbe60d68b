#include "runtimes/captured_names.h"

#include "base/units.h"

#define ERA_MEMORY_LIMIT (4 * MIB)

typedef struct NamedFrame {
    Frame frame;
    char texts[];
} NamedFrame;

CapturedNames captured_names_of_none(void) {
    CapturedNames names = {.eras = {TABLE_OF(uint64_t, Frame *), TABLE_OF(uint64_t, Frame *)}};
    FOREACH_RUNTIME(id) {
        const RuntimeOps *ops = runtime_ops[id];
        names.unknown[id] = (Frame){.name = FRAME_NAME_UNKNOWN, .kind = ops->captured_kind};
        names.coroutine_markers[id] =
            (Frame){.name = ops->coroutine_marker ?: "[coroutine]", .kind = FRAME_MARKER};
    }
    return names;
}

static void clear_era(Table *era) {
    for (size_t i = 0; i < era->count; i++)
        free(*(Frame **)table_value(era, i));
    table_clear(era);
}

void captured_names_clear(CapturedNames *names) {
    clear_era(&names->eras[0]);
    clear_era(&names->eras[1]);
}

void captured_names_start_era(CapturedNames *names) {
    names->era_began = clock_now(CLOCK_MONOTONIC);
    clear_era(&names->eras[1]);
    names->eras[1] = names->eras[0];
    names->eras[0] = TABLE_OF(uint64_t, Frame *);
    names->older_memory = names->memory;
    names->memory = 0;
    names->era++;
}

static Frame *make_frame(const struct name_record *record, size_t *ret_size) {
    const RuntimeOps *ops = runtime_ops[word_runtime(record->word)];
    CLEANUP(buffer_clear) Buffer name = {0}, file = {0};
    ops->describe(record, &name, &file);
    if (!buffer_text(&name) || !buffer_text(&file))
        return NULL;
    size_t name_length = MIN(name.bytes.count, (size_t)FRAME_NAME_MAX);
    *ret_size = sizeof(NamedFrame) + name_length + file.bytes.count + 2;
    NamedFrame *named = calloc(1, *ret_size);
    if (!named)
        return NULL;
    named->frame = (Frame){
        .name = memcpy(named->texts, name.bytes.items, name_length),
        .source_file = memcpy(named->texts + name_length + 1, file.bytes.items, file.bytes.count),
        .kind = ops->captured_kind};
    return &named->frame;
}

void captured_names_learn(CapturedNames *names, const struct name_record *record) {
    if (table_get(&names->eras[0], &record->word))
        return;
    if (names->memory > ERA_MEMORY_LIMIT)
        captured_names_start_era(names);
    size_t size;
    CLEANUP(freep) Frame *frame = make_frame(record, &size);
    Frame **entry = frame ? table_ensure(&names->eras[0], &record->word) : NULL;
    if (!entry)
        return;
    *entry = TAKE_PTR(frame);
    names->memory += size + TABLE_ENTRY_OVERHEAD;
}

static Frame *find_frame(const CapturedNames *names, uint64_t word) {
    uint64_t key = word_of(WORD_TYPE(word_runtime(word), CAPTURED_FRAME), word_value(word));
    Frame **entry = table_get(&names->eras[0], &key) ?: table_get(&names->eras[1], &key);
    return entry ? *entry : NULL;
}

int captured_names_resolve(CapturedNames *names, const __u64 *words, size_t count,
                           CapturedFrames *frames) {
    int unnamed = 0;
    uint32_t line = 0;
    for (size_t i = 0; i < count; i++) {
        enum captured_kind kind = captured_kind(words[i]);
        if (kind == CAPTURED_LINE)
            line = word_value(words[i]);
        if (!kind || kind == CAPTURED_THREAD || kind == CAPTURED_LINE)
            continue;
        CapturedFrame entry = {.ends_run = kind != CAPTURED_FRAME, .line = line};
        line = 0;
        if (kind != CAPTURED_EMPTY_RUN && !(entry.frame = find_frame(names, words[i]))) {
            entry.frame = &names->unknown[word_runtime(words[i])];
            entry.line = 0;
            unnamed++;
        }
        if (ARRAY_PUSH(frames, entry) < 0)
            return -ENOMEM;
    }
    return unnamed;
}
