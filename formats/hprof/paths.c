#include "formats/hprof/paths.h"

#include "runtimes/hotspot/origin.h"

/* A file could give each of very many paths very many classes and steps. */
#define MAX_REMEMBERED_STEPS (4 * (size_t)HEAP_MAX_PATHS)

typedef struct Path {
    uint32_t before;
    Step step;
} Path;

typedef struct Place {
    uint32_t path, class;
} Place;

typedef struct Use {
    uint64_t objects, bytes;
} Use;

static const char *const marker_names[] = {
    "[JVM]",
    "[JNI reference]",
    "[JNI reference]",
    "[local variable]",
    "[local variable]",
    "[JVM]",
    "[thread]",
    "[monitor]",
    "[thread]",
    [MARKER_CLASSES] = "[loaded class]",
    [MARKER_NO_ROOT] = "[no known root]",
    [MARKER_PRUNED] = FRAME_NAME_PRUNED,
};

HeapPaths heap_paths_of_none(const HeapClasses *classes, bool is_exact) {
    HeapPaths paths = {classes, is_exact, TABLE_OF(Path, uint32_t), TABLE_OF(Path, uint32_t),
                       TABLE_OF(Place, Use)};
    paths.failed = table_intern(&paths.paths, &(Path){UINT32_MAX}) < 0;
    return paths;
}

void heap_paths_clear(HeapPaths *paths) {
    table_clear(&paths->paths);
    table_clear(&paths->steps);
    table_clear(&paths->amounts);
}

static const Path *path_at(const HeapPaths *paths, uint32_t number) {
    return table_key(&paths->paths, number);
}

static bool is_pruned(const HeapPaths *paths, uint32_t number) {
    Step step = path_at(paths, number)->step;
    return step.kind == STEP_MARKER && step.which == MARKER_PRUNED;
}

/* Looks back over the fields that the same class declares, such as a tree's left and right. */
static uint32_t find_earlier_use(const HeapPaths *paths, uint32_t number, uint32_t field) {
    const HeapField *fields = paths->classes->fields.items;
    for (const Path *path; (path = path_at(paths, number))->step.kind == STEP_FIELD &&
                           fields[path->step.which].owner == fields[field].owner;
         number = path->before)
        if (path->step.which == field)
            return number;
    return PATH_EMPTY;
}

static uint32_t extend(HeapPaths *paths, Path path) {
    uint32_t length = *(uint32_t *)table_value(&paths->paths, path.before) + 1;
    ssize_t number = table_find(&paths->paths, &path);
    if (number >= 0)
        return number;
    if (path.before != PATH_EMPTY &&
        (paths->paths.count >= HEAP_MAX_PATHS || length >= HEAP_MAX_PATH_LENGTH))
        path.step = (Step){STEP_MARKER, MARKER_PRUNED};
    number = table_intern(&paths->paths, &path);
    paths->failed |= number < 0;
    if (number < 0)
        return path.before;
    *(uint32_t *)table_value(&paths->paths, number) = length;
    return number;
}

uint32_t heap_paths_step(HeapPaths *paths, uint32_t before, Step step) {
    Path path = {before, step};
    const uint32_t *known = table_get(&paths->steps, &path);
    if (known || is_pruned(paths, before))
        return known ? *known : before;
    if (paths->is_exact)
        return extend(paths, path);
    uint32_t number = (step.kind == STEP_FIELD ? find_earlier_use(paths, before, step.which) : 0)
                          ?: extend(paths, path);
    uint32_t *slot =
        paths->steps.count < MAX_REMEMBERED_STEPS ? table_ensure(&paths->steps, &path) : NULL;
    if (slot)
        *slot = number;
    return number;
}

void heap_paths_count(HeapPaths *paths, uint32_t path, uint32_t class, uint64_t bytes) {
    Use *use = table_ensure(&paths->amounts, &(Place){path, class});
    paths->failed |= !use;
    if (use)
        *use = (Use){use->objects + 1, use->bytes + bytes};
    paths->objects++;
    paths->bytes += bytes;
    paths->pruned_bytes += is_pruned(paths, path) ? bytes : 0;
}

static void append_step(const HeapClasses *classes, Step step, bool with_class, Buffer *out) {
    if (step.kind == STEP_STATIC || step.kind == STEP_FIELD) {
        const HeapField *field = &classes->fields.items[step.which];
        with_class |= step.kind == STEP_STATIC;
        buffer_append_text(out, with_class ? heap_class(classes, field->owner)->name : "");
        buffer_u8(out, '.');
        buffer_append_text(out, field->name);
    } else if (step.kind == STEP_INDEX) {
        buffer_printf(out, "[%u]", step.which);
    } else {
        buffer_append_text(out, step.kind == STEP_MARKER ? marker_names[step.which] : "[]");
    }
}

static bool is_programs_own(const HeapClasses *classes, Step step) {
    return (step.kind == STEP_STATIC || step.kind == STEP_FIELD) &&
           hotspot_class_origin(
               heap_class(classes, classes->fields.items[step.which].owner)->name) == ORIGIN_APP;
}

/* What is worked out once for each path. */
typedef struct Shown {
    Frame frame;
    uint32_t holder; /* the outermost field of the program's own, else the root */
    bool has_own_holder;
} Shown;

static int show_paths(const HeapPaths *paths, Table *names, Shown *shown) {
    CLEANUP(buffer_clear) Buffer name = {0};
    for (uint32_t i = 1; i < paths->paths.count; i++) {
        const Path *path = path_at(paths, i);
        name.bytes.count = 0;
        append_step(paths->classes, path->step, false, &name);
        ssize_t index = buffer_text(&name) ? table_intern(names, buffer_text(&name)) : -ENOMEM;
        if (index < 0)
            return -ENOMEM;
        const Shown *before = &shown[path->before];
        bool is_own = !before->has_own_holder && is_programs_own(paths->classes, path->step);
        shown[i] = (Shown){{.name = table_key(names, index), .kind = FRAME_MARKER},
                           is_own || path->before == PATH_EMPTY ? i : before->holder,
                           is_own || before->has_own_holder};
    }
    return 0;
}

int heap_paths_visit(const HeapPaths *paths, const Sample *model,
                     int (*visit)(void *context, const Sample *sample), void *context) {
    CLEANUP(table_clear) Table names = STRING_TABLE();
    CLEANUP(freep) Shown *shown = calloc(paths->paths.count + 1, sizeof(*shown));
    CLEANUP(buffer_clear) Buffer label = {0};
    int r = shown && !paths->failed ? show_paths(paths, &names, shown) : -ENOMEM;
    for (size_t i = 0; r >= 0 && i < paths->amounts.count; i++) {
        const Place *place = table_key(&paths->amounts, i);
        const Use *use = table_value(&paths->amounts, i);
        Frame class = {.name = heap_class(paths->classes, place->class)->name,
                       .kind = FRAME_MARKER};
        Frame *stack[HEAP_MAX_PATH_LENGTH + 1];
        size_t length = *(const uint32_t *)table_value(&paths->paths, place->path);
        stack[length] = &class;
        for (uint32_t at = place->path, depth = length; depth-- > 0;
             at = path_at(paths, at)->before)
            stack[depth] = &shown[at].frame;

        label.bytes.count = 0;
        for (size_t depth = 0; paths->is_exact && depth < length; depth++)
            buffer_append_text(&label, stack[depth]->name);
        if (!paths->is_exact)
            append_step(paths->classes, path_at(paths, shown[place->path].holder)->step, true,
                        &label);
        Sample sample = *model;
        sample.value = use->bytes;
        sample.count = use->objects;
        sample.stack = stack;
        sample.depth = length + 1;
        Label labels[] = {{"class", class.name},
                          {paths->is_exact ? "path" : "holder", buffer_text(&label)}};
        sample.labels = labels;
        sample.label_count = ELEMENTSOF(labels);
        r = label.failed ? -ENOMEM : visit(context, &sample);
    }
    return r;
}
