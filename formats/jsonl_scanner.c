#include "formats/jsonl_scanner.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/table.h"
#include "formats/json_slice.h"

/* Beyond this, all names and frames are forgotten before the next line. */
#define MAX_REMEMBERED ((size_t)64 << 20)
/* About what Jansson and a table add to a text that is remembered. */
#define NAME_OVERHEAD 200
#define FRAME_OVERHEAD 800
#define RECENT_COUNT 32768

/* A name with one item of "frames", or with none. */
typedef struct KnownFrame {
    Frame frame;
    const struct KnownName *name;
    json_t *detail; /* which holds the frame's strings, with the name's value */
    size_t length;
    char text[];
} KnownFrame;

/* An item of "stack". What came with it the last time is tried before any look-up. */
typedef struct KnownName {
    struct KnownName *callee;
    KnownFrame *frame;
    json_t *value;
    size_t length;
    char text[];
} KnownName;

/* A key, with the value that it had last. */
typedef struct Member {
    char quoted[24];
    size_t quoted_length;
    JsonlKey next;
    Buffer text;
    json_t *value;
} Member;

struct JsonlScanner {
    Member members[JSONL_KEY_COUNT];
    Table names;  /* its text -> KnownName * */
    Table frames; /* the texts of a name and a detail -> KnownFrame * */
    /* By the hash of their text. One is found here with a third of a table's reads of memory. */
    KnownName *recent_names[RECENT_COUNT];
    KnownFrame *recent_frames[RECENT_COUNT];
    size_t remembered;
    KnownName *outermost;
    Buffer key;

    /* Of the line at hand. */
    const char *end;
    size_t depth;
    KnownName *stack_names[STORE_MAX_DEPTH];
    Frame *stack[STORE_MAX_DEPTH];
};

JsonlScanner *jsonl_scanner_new(void) {
    JsonlScanner *scanner = calloc(1, sizeof(*scanner));
    if (!scanner)
        return NULL;
    for (JsonlKey key = 0; key < JSONL_KEY_COUNT; key++) {
        Member *member = &scanner->members[key];
        member->quoted_length =
            snprintf(member->quoted, sizeof(member->quoted), "\"%s\"", jsonl_key_names[key]);
    }
    scanner->names = STRING_TABLE_OF(KnownName *);
    scanner->frames = STRING_TABLE_OF(KnownFrame *);
    return scanner;
}

static void forget_frames(JsonlScanner *scanner) {
    for (size_t i = 0; i < scanner->names.count; i++) {
        CLEANUP(freep) KnownName *name = *(KnownName **)table_value(&scanner->names, i);
        json_decref(name ? name->value : NULL);
    }
    for (size_t i = 0; i < scanner->frames.count; i++) {
        CLEANUP(freep) KnownFrame *frame = *(KnownFrame **)table_value(&scanner->frames, i);
        json_decref(frame ? frame->detail : NULL);
    }
    table_clear(&scanner->names);
    table_clear(&scanner->frames);
    memset(scanner->recent_names, 0, sizeof(scanner->recent_names));
    memset(scanner->recent_frames, 0, sizeof(scanner->recent_frames));
    scanner->remembered = 0;
    scanner->outermost = NULL;
}

void jsonl_scanner_free(JsonlScanner *scanner) {
    if (!scanner)
        return;
    forget_frames(scanner);
    for (JsonlKey key = 0; key < JSONL_KEY_COUNT; key++) {
        buffer_clear(&scanner->members[key].text);
        json_decref(scanner->members[key].value);
    }
    buffer_clear(&scanner->key);
    free(scanner);
}

/* The table's value for the name's text, if there is a name, followed by `text`. */
static void *entry_for(JsonlScanner *scanner, Table *table, const KnownName *name, const char *text,
                       size_t length) {
    scanner->key.bytes.count = 0;
    if (name)
        buffer_append(&scanner->key, name->text, name->length);
    buffer_append(&scanner->key, text, length);
    const char *key = buffer_text(&scanner->key);
    size_t known = table->count;
    void *entry = key ? table_ensure(table, key) : NULL;
    if (table->count > known)
        scanner->remembered +=
            3 * scanner->key.bytes.count + (name ? FRAME_OVERHEAD : NAME_OVERHEAD);
    return entry;
}

static KnownName *intern_name(JsonlScanner *scanner, const char *text, const char *end) {
    KnownName **entry = entry_for(scanner, &scanner->names, NULL, text, end - text);
    if (!entry || *entry)
        return entry ? *entry : NULL;
    CLEANUP(freep) KnownName *name = calloc(1, sizeof(*name) + (end - text));
    if (!name || !json_slice_decode(text, end, &name->value))
        return NULL;
    name->length = end - text;
    memcpy(name->text, text, name->length);
    return *entry = TAKE_PTR(name);
}

static KnownName *find_name(JsonlScanner *scanner, const char *text) {
    const char *end = *text == '"' ? json_slice_end(text) : NULL;
    if (!end)
        return NULL;
    KnownName **recent = &scanner->recent_names[XXH3_64bits(text, end - text) % RECENT_COUNT];
    if (!*recent || !json_goes_on_with(text, end, (*recent)->text, (*recent)->length))
        *recent = intern_name(scanner, text, end);
    return *recent;
}

static KnownFrame *intern_frame(JsonlScanner *scanner, const KnownName *name, const char *text,
                                size_t length) {
    KnownFrame **entry = entry_for(scanner, &scanner->frames, name, text, length);
    if (!entry || *entry)
        return entry ? *entry : NULL;
    CLEANUP(freep) KnownFrame *frame = malloc(sizeof(*frame) + length);
    CLEANUP(json_decrefp) json_t *detail = NULL;
    if (!frame || (length > 0 && !json_slice_decode(text, text + length, &detail)) ||
        !jsonl_parse_frame(name->value, detail, &frame->frame))
        return NULL;
    frame->name = name;
    frame->detail = TAKE_PTR(detail);
    frame->length = length;
    memcpy(frame->text, text, length);
    return *entry = TAKE_PTR(frame);
}

/* An empty text stands for no detail. */
static KnownFrame *find_frame(JsonlScanner *scanner, const KnownName *name, const char *text,
                              size_t length) {
    KnownFrame **recent =
        &scanner->recent_frames[XXH3_64bits_withSeed(text, length, (uintptr_t)name) % RECENT_COUNT];
    if (!*recent || (*recent)->name != name || (*recent)->length != length ||
        memcmp((*recent)->text, text, length) != 0)
        *recent = intern_frame(scanner, name, text, length);
    return *recent;
}

/* Steps over the spaces around `mark`. Like each function below that takes a text, it returns where
 * that goes on, or NULL to decline it. */
static const char *take_mark(const char *text, char mark) {
    text = json_skip_space(text);
    return *text == mark ? json_skip_space(text + 1) : NULL;
}

static const char *scan_names(JsonlScanner *scanner, const char *text) {
    text = take_mark(text, '[');
    scanner->depth = 0;
    if (text && *text == ']')
        return text + 1;
    for (KnownName **guess = &scanner->outermost; text && scanner->depth < STORE_MAX_DEPTH;) {
        KnownName *name = *guess;
        if (!name || !json_goes_on_with(text, scanner->end, name->text, name->length))
            name = *guess = find_name(scanner, text);
        if (!name)
            return NULL;
        __builtin_prefetch(name->frame);
        scanner->stack_names[scanner->depth++] = name;
        guess = &name->callee;
        text = json_skip_space(text + name->length);
        if (*text == ']')
            return text + 1;
        text = take_mark(text, ',');
    }
    return NULL;
}

static const char *scan_detail(JsonlScanner *scanner, const char *text, size_t index) {
    KnownName *name = scanner->stack_names[index];
    const KnownFrame *guess = name->frame;
    if (!guess || guess->length == 0 ||
        !json_goes_on_with(text, scanner->end, guess->text, guess->length)) {
        const char *end = json_slice_end(text);
        if (!end || !(name->frame = find_frame(scanner, name, text, end - text)))
            return NULL;
    }
    scanner->stack[index] = &name->frame->frame;
    return text + name->frame->length;
}

/* After the names. */
static const char *scan_details(JsonlScanner *scanner, const char *text) {
    text = take_mark(text, '[');
    for (size_t i = 0; text && i < scanner->depth; i++) {
        text = i > 0 ? take_mark(text, ',') : text;
        text = text ? scan_detail(scanner, text, i) : NULL;
    }
    return text ? take_mark(text, ']') : NULL;
}

static bool do_without_details(JsonlScanner *scanner) {
    for (size_t i = 0; i < scanner->depth; i++) {
        KnownName *name = scanner->stack_names[i];
        if ((!name->frame || name->frame->length > 0) &&
            !(name->frame = find_frame(scanner, name, "", 0)))
            return false;
        scanner->stack[i] = &name->frame->frame;
    }
    return true;
}

static const char *scan_value(const JsonlScanner *scanner, Member *member, const char *text) {
    size_t length = member->text.bytes.count;
    if (length > 0 && json_goes_on_with(text, scanner->end, member->text.bytes.items, length) &&
        text[length] == ',')
        return text + length;
    member->text.bytes.count = 0;
    const char *end = json_slice_end(text);
    if (!end || !json_slice_decode(text, end, &member->value))
        return NULL;
    buffer_append(&member->text, text, end - text);
    return end;
}

/* Tries `key` first, and then those after it. Returns JSONL_KEY_COUNT for an unknown one. */
static JsonlKey find_key(const JsonlScanner *scanner, const char *text, JsonlKey key) {
    for (int tries = 0; tries < JSONL_KEY_COUNT; tries++, key = (key + 1) % JSONL_KEY_COUNT)
        if (json_goes_on_with(text, scanner->end, scanner->members[key].quoted,
                              scanner->members[key].quoted_length))
            return key;
    return JSONL_KEY_COUNT;
}

/* `*early_details` is set where "frames" comes before "stack". */
static const char *scan_member(JsonlScanner *scanner, JsonlKey key, const char *text,
                               JsonlValues *values, const char **early_details) {
    if (key != KEY_stack && key != KEY_frames) {
        text = scan_value(scanner, &scanner->members[key], text);
        values->of[key] = scanner->members[key].value;
        return text;
    }
    values->of[key] = json_true(); /* anything that is not null */
    if (key == KEY_stack)
        return scan_names(scanner, text);
    return values->of[KEY_stack] ? scan_details(scanner, text)
                                 : json_slice_end(*early_details = text);
}

bool jsonl_scan(JsonlScanner *scanner, Line line, JsonlValues *ret) {
    if (scanner->remembered > MAX_REMEMBERED)
        forget_frames(scanner);
    scanner->end = line.end;
    *ret = (JsonlValues){.stack = scanner->stack};
    const char *text = take_mark(line.start, '{'), *early_details = NULL, *rest = NULL;
    for (JsonlKey first = KEY_time, *guess = &first; text; text = take_mark(rest, ',')) {
        JsonlKey found = find_key(scanner, text, *guess);
        if (found == JSONL_KEY_COUNT || ret->of[found])
            return false;
        *guess = found;
        guess = &scanner->members[found].next;
        text = take_mark(text + scanner->members[found].quoted_length, ':');
        rest = text ? scan_member(scanner, found, text, ret, &early_details) : NULL;
        if (!rest)
            return false;
    }
    if (!rest || take_mark(rest, '}') != line.end || !ret->of[KEY_stack])
        return false;
    ret->depth = scanner->depth;
    if (early_details)
        return scan_details(scanner, early_details) != NULL;
    return ret->of[KEY_frames] || do_without_details(scanner);
}
