#include "formats/hprof/search.h"

#include "base/suggest.h"
#include "runtimes/hotspot/origin.h"

#define BATCH 32

/* Objects with their paths, as LEB128: a whole level of the search can be most of the heap. */
typedef struct Queue {
    Buffer entries;
    uint32_t last_object;
} Queue;

typedef struct Search {
    HeapGraph *graph;
    HeapPaths *paths;
    uint64_t *is_reached; /* a bit for each object */
    Queue next, weak;
    bool failed;
} Search;

static void enqueue(Queue *queue, uint32_t object, uint32_t path) {
    buffer_zigzag(&queue->entries, (int64_t)object - queue->last_object);
    buffer_uleb(&queue->entries, path);
    queue->last_object = object;
}

static bool is_new(const Search *search, uint32_t object) {
    return object != NO_OBJECT && !(search->is_reached[object / 64] >> object % 64 & 1);
}

static void mark(Search *search, uint32_t object) {
    search->is_reached[object / 64] |= 1ULL << object % 64;
}

static void reach(Search *search, uint32_t object, uint32_t path) {
    mark(search, object);
    enqueue(&search->next, object, path);
}

static void reach_root(Search *search, uint64_t address, StepKind kind, uint32_t which) {
    uint32_t object = addresses_find(&search->graph->addresses, address);
    if (is_new(search, object))
        reach(search, object, heap_paths_step(search->paths, PATH_EMPTY, (Step){kind, which}));
}

static void visit(Search *search, uint32_t number, uint32_t path) {
    const HeapClasses *classes = &search->graph->classes;
    HeapObject object;
    if (!heap_graph_object(search->graph, number, &object))
        return;
    const HeapClass *class = heap_class(classes, object.class);
    heap_paths_count(search->paths, path, object.class,
                     heap_size_of(&search->graph->sizes, class, object.length));
    for (uint32_t i = 0; i < object.reference_count; i++) {
        uint32_t target = heap_object_next(&object);
        if (!is_new(search, target))
            continue;
        Step step = !class->element_type
                        ? (Step){STEP_FIELD, classes->slots.items[class->first_slot + i].field}
                    : search->paths->is_exact ? (Step){STEP_INDEX, i}
                                              : (Step){STEP_ELEMENTS};
        uint32_t onward = heap_paths_step(search->paths, path, step);
        if (step.kind == STEP_FIELD && classes->fields.items[step.which].is_weak)
            enqueue(&search->weak, target, onward);
        else
            reach(search, target, onward);
    }
}

static void take_level(Search *search, const Queue *level, bool is_weak) {
    Cursor entries = cursor_of(level->entries.bytes.items, level->entries.bytes.count);
    for (uint32_t object = 0; cursor_left(&entries) > 0;) {
        uint32_t objects[BATCH], paths[BATCH], count = 0;
        for (; count < BATCH && cursor_left(&entries) > 0; count++) {
            objects[count] = object += cursor_zigzag(&entries);
            paths[count] = cursor_uleb(&entries);
        }
        heap_graph_prefetch(search->graph, objects, count);
        for (size_t i = 0; i < count; i++)
            if (!is_weak)
                visit(search, objects[i], paths[i]);
            else if (is_new(search, objects[i]))
                reach(search, objects[i], paths[i]);
    }
}

static void search_on(Search *search) {
    Queue level = {0};
    while (search->next.entries.bytes.count > 0 || search->weak.entries.bytes.count > 0) {
        Queue *source = search->next.entries.bytes.count > 0 ? &search->next : &search->weak;
        Queue emptied = {level.entries};
        emptied.entries.bytes.count = 0;
        level = *source;
        *source = emptied;
        search->failed |= level.entries.failed;
        if (!search->failed)
            take_level(search, &level, source == &search->weak);
    }
    search->failed |= search->next.entries.failed || search->weak.entries.failed;
    buffer_clear(&level.entries);
}

static void reach_statics(Search *search, bool of_own_classes) {
    const HeapClasses *classes = &search->graph->classes;
    for (size_t i = HPROF_TYPE_COUNT; i < classes->classes.count; i++) {
        const HeapClass *class = heap_class(classes, i);
        bool is_own = hotspot_class_origin(class->name) == ORIGIN_APP;
        for (uint32_t at = 0; is_own == of_own_classes && at < class->static_count; at++)
            reach_root(search, classes->fields.items[class->first_field + at].value, STEP_STATIC,
                       class->first_field + at);
    }
}

/* A class is a root itself, so no path leads through one. */
static void count_classes(Search *search) {
    HeapGraph *graph = search->graph;
    const HeapClasses *classes = &graph->classes;
    size_t meta = classes->classes.count - 1;
    while (meta > 0 && !streq(heap_class(classes, meta)->name, "java.lang.Class"))
        meta--;
    uint32_t path = heap_paths_step(search->paths, PATH_EMPTY, (Step){STEP_MARKER, MARKER_CLASSES});
    for (size_t i = HPROF_TYPE_COUNT; i < classes->classes.count; i++) {
        const HeapClass *class = heap_class(classes, i);
        if (class->is_dumped)
            heap_paths_count(
                search->paths, path, meta,
                heap_size_of_class(&graph->sizes, classes, heap_class(classes, meta), class));
    }
}

static void search_whole_heap(Search *search) {
    HeapGraph *graph = search->graph;
    reach_statics(search, true);
    reach_statics(search, false);
    count_classes(search);
    ARRAY_FOREACH(root, &graph->roots)
        reach_root(search, root->address, STEP_MARKER, root->tag);
    search_on(search);
    /* Last, so that a field which holds a class loader shows. */
    for (size_t i = HPROF_TYPE_COUNT; i < graph->classes.classes.count; i++)
        for (size_t at = 0; at < ELEMENTSOF(((HeapClass *)NULL)->attachments); at++)
            reach_root(search, heap_class(&graph->classes, i)->attachments[at], STEP_MARKER,
                       MARKER_CLASSES);
    search_on(search);

    uint32_t path = heap_paths_step(search->paths, PATH_EMPTY, (Step){STEP_MARKER, MARKER_NO_ROOT});
    HeapObject object;
    for (uint32_t i = 0; i < graph->addresses.count; i++)
        if (is_new(search, i) && heap_graph_object(graph, i, &object))
            heap_paths_count(search->paths, path, object.class,
                             heap_size_of(&graph->sizes, heap_class(&graph->classes, object.class),
                                          object.length));
}

/* Several loaders may have a class of that name. */
static int search_from_field(Search *search, const char *root, Error *error) {
    const HeapClasses *classes = &search->graph->classes;
    CLEANUP(buffer_clear) Buffer name = {0};
    NearNames near = {root};
    bool is_found = false;
    for (uint32_t i = 0; i < classes->fields.count; i++) {
        const HeapField *field = &classes->fields.items[i];
        const HeapClass *class = heap_class(classes, field->owner);
        if (field->type != HPROF_OBJECT || i >= class->first_field + class->static_count)
            continue;
        name.bytes.count = 0;
        buffer_printf(&name, "%s.%s", class->name, field->name);
        if (!buffer_text(&name))
            return error_out_of_memory(error);
        if (!streq(buffer_text(&name), root)) {
            near_names_consider(&near, buffer_text(&name));
            continue;
        }
        is_found = true;
        reach_root(search, field->value, STEP_STATIC, i);
    }
    if (!is_found)
        return error_set(error, -ENOENT,
                         "no loaded class has the static field '%.200s' for an object%s", root,
                         near_names_advice(&near).text);
    search_on(search);
    return search->paths->objects > 0 ? 0 : error_set(error, -ENOENT, "%.200s is null", root);
}

int heap_search(HeapGraph *graph, const char *root, HeapPaths *paths, Error *error) {
    CLEANUP(freep)
    uint64_t *is_reached = calloc(graph->addresses.count / 64 + 1, sizeof(*is_reached));
    if (!is_reached || paths->failed)
        return error_out_of_memory(error);
    Search search = {graph, paths, is_reached};
    int r = root ? search_from_field(&search, root, error) : 0;
    if (!root)
        search_whole_heap(&search);
    buffer_clear(&search.next.entries);
    buffer_clear(&search.weak.entries);
    return r >= 0 && (search.failed || paths->failed) ? error_out_of_memory(error) : r;
}
