/* Chapter 4 of the Java Virtual Machine Specification describes the format. Jumps are relative, so
 * code that is put in front moves only what the tables beside it say. A jump to the old start
 * passes the hook by, so a loop there is no new call. */
#include "agent/class_file.h"

#include "agent/session.h"

#define MAGIC 0xcafebabe
#define JAVA_6 50
#define HOOK_DESCRIPTOR "(I)V"
#define HOOK_CONSTANTS 6
/* A multiple of four, since a switch is padded to that. */
#define HOOK_SIZE 8
#define MAX_TEXT 512

enum {
    CONSTANT_UTF8 = 1,
    CONSTANT_LONG = 5,
    CONSTANT_DOUBLE,
    CONSTANT_CLASS,
    CONSTANT_METHOD = 10,
    CONSTANT_NAME_AND_TYPE = 12,

    ACCESS_PUBLIC = 0x1,
    ACCESS_STATIC = 0x8,
    ACCESS_FINAL_CLASS = 0x30,
    ACCESS_BRIDGE = 0x40,
    ACCESS_NATIVE = 0x100,

    OP_SIPUSH = 0x11,
    OP_INVOKESTATIC = 0xb8,

    /* The kinds of a stack map's frames, and of their values. */
    FRAME_ONE_ITEM = 64,
    FRAME_RESERVED = 128,
    FRAME_ONE_ITEM_WIDE = 247,
    FRAME_SAME_WIDE = 251,
    FRAME_FULL = 255,
    VALUE_OBJECT = 7,
    VALUE_UNINITIALIZED = 8,
};

typedef struct Rewrite {
    ARRAY(Cursor) texts; /* by constant; empty for those of other kinds */
    Buffer *out;
} Rewrite;

static uint32_t take(Cursor *in, size_t size) {
    return cursor_big_endian(in, size);
}

static void put(Buffer *out, uint32_t value, size_t size) {
    while (size-- > 0)
        buffer_u8(out, value >> 8 * size);
}

static uint32_t pass(Cursor *in, Buffer *out, size_t size, uint32_t added) {
    uint32_t value = take(in, size);
    put(out, value + added, size);
    return value;
}

static void copy(Cursor *in, Buffer *out, size_t size) {
    const uint8_t *bytes = cursor_bytes(in, size);
    if (bytes)
        buffer_append(out, bytes, size);
}

static void patch(Buffer *out, size_t at, uint32_t value, size_t size) {
    for (size_t i = 0; i < size && !out->failed; i++)
        out->bytes.items[at + i] = value >> 8 * (size - 1 - i);
}

static void put_utf8(Buffer *out, const char *text) {
    put(out, CONSTANT_UTF8, 1);
    put(out, strlen(text), 2);
    buffer_append_text(out, text);
}

static Cursor text_at(const Rewrite *rewrite, size_t number) {
    return number < rewrite->texts.count ? rewrite->texts.items[number] : (Cursor){0};
}

static bool text_ends_with(Cursor text, const char *end) {
    size_t size = strlen(end);
    return text.size >= size && memcmp(text.data + text.size - size, end, size) == 0;
}

static bool text_is(Cursor text, const char *other) {
    return text.size == strlen(other) && text_ends_with(text, other);
}

static int read_constants(Rewrite *rewrite, Cursor *in) {
    static const uint8_t sizes[] = {[3] = 4, 4, 8, 8, 2, 2, 4, 4, 4, 4, [15] = 3, 2, 4, 4, 2, 2};
    size_t count = take(in, 2);
    if (ARRAY_EXTEND(&rewrite->texts, count) < 0)
        return -ENOMEM;
    for (size_t i = 1; i < count && !in->failed; i++) {
        unsigned tag = take(in, 1), size = tag < ELEMENTSOF(sizes) ? sizes[tag] : 0;
        if (tag == CONSTANT_UTF8)
            rewrite->texts.items[i] = cursor_slice(in, take(in, 2));
        else
            cursor_bytes(in, size ?: SIZE_MAX);
        i += tag == CONSTANT_LONG || tag == CONSTANT_DOUBLE;
    }
    return 0;
}

static void put_hook_constants(Buffer *out, uint32_t first) {
    put_utf8(out, AGENT_HOOK_CLASS);
    put(out, CONSTANT_CLASS << 16 | first, 3);
    put_utf8(out, AGENT_HOOK_METHOD);
    put_utf8(out, HOOK_DESCRIPTOR);
    put(out, CONSTANT_NAME_AND_TYPE, 1);
    put(out, (first + 2) << 16 | (first + 3), 4);
    put(out, CONSTANT_METHOD, 1);
    put(out, (first + 1) << 16 | (first + 4), 4);
}

static void move_values(Cursor *in, Buffer *out, size_t count) {
    while (count-- > 0 && !in->failed) {
        unsigned kind = pass(in, out, 1, 0);
        if (kind >= VALUE_OBJECT)
            pass(in, out, 2, kind == VALUE_UNINITIALIZED ? HOOK_SIZE : 0);
    }
}

/* A frame's place is counted from the one before, so only the first moves. */
static void move_stack_map(Cursor *in, Buffer *out) {
    size_t count = pass(in, out, 2, 0);
    for (size_t i = 0; i < count && !in->failed; i++) {
        unsigned kind = take(in, 1), shift = i == 0 ? HOOK_SIZE : 0;
        bool is_short = kind < FRAME_RESERVED;
        unsigned distance = is_short ? kind % FRAME_ONE_ITEM : take(in, 2);
        if (is_short)
            kind = kind < FRAME_ONE_ITEM ? FRAME_SAME_WIDE : FRAME_ONE_ITEM_WIDE;
        if (kind < FRAME_ONE_ITEM_WIDE)
            cursor_fail(in);
        put(out, kind, 1);
        put(out, distance + shift, 2);
        if (kind == FRAME_FULL) {
            move_values(in, out, pass(in, out, 2, 0));
            move_values(in, out, pass(in, out, 2, 0));
        } else {
            move_values(in, out,
                        kind > FRAME_SAME_WIDE ? kind - FRAME_SAME_WIDE
                                               : kind == FRAME_ONE_ITEM_WIDE);
        }
    }
}

/* What began at the start still does. */
static void move_ranges(Cursor *in, Buffer *out, bool have_length) {
    for (size_t count = pass(in, out, 2, 0); count > 0 && !in->failed; count--) {
        unsigned start = take(in, 2);
        put(out, start ? start + HOOK_SIZE : 0, 2);
        if (have_length)
            pass(in, out, 2, start ? 0 : HOOK_SIZE);
        copy(in, out, have_length ? 6 : 2);
    }
}

/* Tables of other kinds may name places too, and the JVM needs none, so they are left out. */
static void move_tables(const Rewrite *rewrite, Cursor *in) {
    Buffer *out = rewrite->out;
    size_t count_at = out->bytes.count, kept = 0;
    for (size_t count = pass(in, out, 2, 0); count > 0 && !in->failed; count--) {
        unsigned name_number = take(in, 2);
        Cursor name = text_at(rewrite, name_number), table = cursor_slice(in, take(in, 4));
        bool is_map = text_is(name, "StackMapTable"), has_lines = text_is(name, "LineNumberTable");
        if (!is_map && !has_lines && !text_is(name, "LocalVariableTable") &&
            !text_is(name, "LocalVariableTypeTable"))
            continue;
        put(out, name_number, 2);
        put(out, 0, 4);
        size_t start = out->bytes.count;
        if (is_map)
            move_stack_map(&table, out);
        else
            move_ranges(&table, out, !has_lines);
        patch(out, start - 4, out->bytes.count - start, 4);
        if (table.failed)
            cursor_fail(in);
        kept++;
    }
    patch(out, count_at, kept, 2);
}

static void add_hook(const Rewrite *rewrite, Cursor *code, unsigned number) {
    Buffer *out = rewrite->out;
    put(out, 0, 4);
    size_t start = out->bytes.count;
    put(out, take(code, 2) ?: 1, 2); /* the depth of its stack */
    copy(code, out, 2);
    size_t size = pass(code, out, 4, HOOK_SIZE);
    put(out, OP_SIPUSH << 16 | number, 3);
    put(out, OP_INVOKESTATIC << 16 | (rewrite->texts.count + HOOK_CONSTANTS - 1), 3);
    put(out, 0, 2); /* two nops */
    copy(code, out, size);
    for (size_t handlers = pass(code, out, 2, 0); handlers > 0 && !code->failed; handlers--) {
        for (int i = 0; i < 3; i++)
            pass(code, out, 2, HOOK_SIZE);
        copy(code, out, 2);
    }
    move_tables(rewrite, code);
    patch(out, start - 4, out->bytes.count - start, 4);
}

/* The JDK's annotations for it have no values, and come in no long list. */
static bool names_intrinsic(const Rewrite *rewrite, Cursor annotations) {
    for (size_t count = take(&annotations, 2); count > 0 && !annotations.failed; count--) {
        if (text_ends_with(text_at(rewrite, take(&annotations, 2)), "IntrinsicCandidate;"))
            return true;
        if (take(&annotations, 2) != 0)
            break;
    }
    return false;
}

/* Passes over the attributes. */
static const char *find_obstacle(const Rewrite *rewrite, unsigned access, Cursor *in) {
    const char *obstacle = access & ACCESS_NATIVE ? "it is native" : "it is abstract";
    bool is_intrinsic = false;
    for (size_t count = take(in, 2); count > 0 && !in->failed; count--) {
        Cursor name = text_at(rewrite, take(in, 2)), body = cursor_slice(in, take(in, 4));
        is_intrinsic |=
            text_is(name, "RuntimeVisibleAnnotations") && names_intrinsic(rewrite, body);
        if (text_is(name, "Code") && cursor_bytes(&body, 4))
            obstacle = take(&body, 4) > UINT16_MAX - HOOK_SIZE
                           ? "its code has the greatest size that a method can have"
                           : NULL;
    }
    if (!obstacle && rewrite->texts.count > UINT16_MAX - HOOK_CONSTANTS)
        return "its class has as many constants as a class can have";
    return obstacle ?: is_intrinsic ? "the JIT replaces it with code of its own" : NULL;
}

/* Returns whether it changed the method. A bridge only passes its calls on to another. */
static bool rewrite_method(const Rewrite *rewrite, Cursor *in, MethodChooser *choose,
                           void *context) {
    Buffer *out = rewrite->out;
    unsigned access = pass(in, out, 2, 0);
    char texts[2][MAX_TEXT];
    for (size_t i = 0; i < ELEMENTSOF(texts); i++) {
        Cursor text = text_at(rewrite, pass(in, out, 2, 0));
        (void)snprintf(texts[i], MAX_TEXT, "%.*s", (int)text.size,
                       text.size ? (const char *)text.data : "");
    }
    Cursor ahead = *in;
    ClassMethod method = {texts[0], texts[1], find_obstacle(rewrite, access, &ahead)};
    int number = ahead.failed || access & ACCESS_BRIDGE ? -1 : choose(context, &method);
    for (size_t count = pass(in, out, 2, 0); count > 0 && !in->failed; count--) {
        bool is_code = text_is(text_at(rewrite, pass(in, out, 2, 0)), "Code");
        if (number < 0 || !is_code) {
            copy(in, out, pass(in, out, 4, 0));
            continue;
        }
        Cursor code = cursor_slice(in, take(in, 4));
        add_hook(rewrite, &code, number);
        if (code.failed)
            cursor_fail(in);
    }
    return number >= 0;
}

static void copy_fields(Cursor *in, Buffer *out) {
    for (size_t fields = pass(in, out, 2, 0); fields > 0 && !in->failed; fields--) {
        copy(in, out, 6);
        for (size_t count = pass(in, out, 2, 0); count > 0 && !in->failed; count--) {
            copy(in, out, 2);
            copy(in, out, pass(in, out, 4, 0));
        }
    }
}

int class_file_add_hooks(Cursor class, MethodChooser *choose, void *context, Buffer *out) {
    if (pass(&class, out, 4, 0) != MAGIC)
        return -EBADMSG;
    copy(&class, out, 4);
    Rewrite rewrite = {.out = out};
    Cursor constants = class;
    if (read_constants(&rewrite, &class) < 0)
        return -ENOMEM;
    pass(&constants, out, 2, HOOK_CONSTANTS);
    copy(&constants, out, class.offset - constants.offset);
    put_hook_constants(out, rewrite.texts.count);

    copy(&class, out, 6);
    copy(&class, out, (size_t)2 * pass(&class, out, 2, 0)); /* its interfaces */
    copy_fields(&class, out);
    int changed = 0;
    for (size_t count = pass(&class, out, 2, 0); count > 0 && !class.failed; count--)
        changed += rewrite_method(&rewrite, &class, choose, context);
    copy(&class, out, cursor_left(&class));
    array_clear(&rewrite.texts);
    return class.failed ? -EBADMSG : out->failed ? -ENOMEM : changed;
}

void class_file_make_hook(Buffer *out) {
    enum {
        SELF = 2,
        METHOD,
        DESCRIPTOR,
        OBJECT_NAME = HOOK_CONSTANTS + 1,
        OBJECT,
        FIELD,
        FIELD_TYPE,
        END
    };
    put(out, MAGIC, 4);
    put(out, JAVA_6, 4);
    put(out, END, 2);
    put_hook_constants(out, 1);
    put_utf8(out, "java/lang/Object");
    put(out, CONSTANT_CLASS << 16 | OBJECT_NAME, 3);
    put_utf8(out, HOOK_BUSY_FIELD);
    put_utf8(out, "I");
    /* No interfaces, one field and one method, and no attributes anywhere. */
    const uint16_t rest[] = {ACCESS_PUBLIC | ACCESS_FINAL_CLASS,
                             SELF,
                             OBJECT,
                             0,
                             1,
                             ACCESS_STATIC,
                             FIELD,
                             FIELD_TYPE,
                             0,
                             1,
                             ACCESS_PUBLIC | ACCESS_STATIC | ACCESS_NATIVE,
                             METHOD,
                             DESCRIPTOR,
                             0,
                             0};
    for (size_t i = 0; i < ELEMENTSOF(rest); i++)
        put(out, rest[i], 2);
}
