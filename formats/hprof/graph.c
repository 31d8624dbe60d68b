#include "formats/hprof/graph.h"

#include "store/record.h"

#define PLACE_SIZE 5

static int note_record(HeapGraph *graph, HprofFile *file, HprofRecord *record, Error *error) {
    if (record->kind == HPROF_ROOT)
        return ARRAY_PUSH(&graph->roots, (HeapRoot){record->id, record->other}) < 0
                   ? error_out_of_memory(error)
                   : 0;
    int r =
        record->kind <= HPROF_CLASS ? heap_classes_add(&graph->classes, file, record, error) : 0;
    if (r < 0 || record->kind < HPROF_CLASS)
        return r;
    if (record->id == 0 || record->id % ADDRESS_GRAIN != 0)
        return hprof_corrupt(file, "an object's id is no address", error);
    r = addresses_add(&graph->addresses, record->id);
    if (r == -E2BIG)
        return error_set(
            error, r,
            "it has over four billion objects, or they are spread over more than 896 GiB");
    return r < 0 ? error_out_of_memory(error) : 0;
}

static void add_reference(HeapGraph *graph, uint64_t address, uint32_t *last) {
    uint32_t target = addresses_find(&graph->addresses, address);
    int64_t distance = (int64_t)target - *last;
    if (target == NO_OBJECT) {
        buffer_u8(&graph->entries, 0);
        return;
    }
    buffer_zigzag(&graph->entries, distance + (distance >= 0));
    *last = target;
}

uint32_t heap_object_next(HeapObject *object) {
    int64_t distance = cursor_zigzag(&object->references);
    object->last_target += distance - (distance > 0);
    return distance == 0 ? NO_OBJECT : object->last_target;
}

static int add_object(HeapGraph *graph, HprofFile *file, HprofRecord *record, Error *error) {
    if (record->kind <= HPROF_CLASS)
        return 0;
    HeapClasses *classes = &graph->classes;
    bool is_primitive = record->kind == HPROF_PRIMITIVE_ARRAY;
    ssize_t class_number = table_find(&classes->classes, &record->other);
    uint32_t number = addresses_find(&graph->addresses, record->id);
    if (number == NO_OBJECT)
        return hprof_corrupt(file, "the file has changed", error);
    if (class_number < (is_primitive ? 0 : HPROF_TYPE_COUNT))
        return hprof_corrupt(file, "an object has no known class", error);
    HeapClass *class = heap_class(classes, class_number);
    if (record->kind == HPROF_INSTANCE
            ? class->element_type || record->body.size != class->record_size
            : !class->element_type)
        return hprof_corrupt(file, "an object does not fit its class", error);

    uint32_t length = record->length;
    if (class->words_end) {
        cursor_seek(&record->body, class->words_end - 4);
        length = cursor_big_endian(&record->body, 4);
    }
    heap_sizes_observe(&graph->sizes, &graph->addresses, class, record->id, length);
    uint64_t place = graph->entries.bytes.count;
    memcpy(graph->places + (size_t)number * PLACE_SIZE, &place, PLACE_SIZE);
    buffer_uleb(&graph->entries, class_number);
    if (class->element_type || class->words_end)
        buffer_uleb(&graph->entries, length);
    for (size_t i = 0; !class->element_type && i < class->slot_count; i++) {
        cursor_seek(&record->body, classes->slots.items[class->first_slot + i].offset);
        add_reference(graph, cursor_big_endian(&record->body, file->id_size), &number);
    }
    for (size_t i = 0; !is_primitive && i < record->length && !file->ahead.failed; i++)
        add_reference(graph, hprof_read_element(file), &number);
    return graph->entries.failed ? error_out_of_memory(error) : 0;
}

typedef int RecordTaker(HeapGraph *graph, HprofFile *file, HprofRecord *record, Error *error);

/* Returns the size of an id. */
static int read_through(HeapGraph *graph, int fd, RecordTaker *take, Error *error) {
    CLEANUP(hprof_close) HprofFile file = {0};
    HprofRecord record;
    int r = hprof_open(&file, fd, error);
    while (r >= 0 && (r = hprof_read(&file, &record, error)) > 0)
        r = take(graph, &file, &record, error);
    graph->time =
        (nsec_t)MIN(file.time, (uint64_t)STORE_MAX_TIME / NSEC_PER_MSEC - 1) * NSEC_PER_MSEC;
    return r < 0 ? r : (int)file.id_size;
}

int heap_graph_read(HeapGraph *graph, int fd, Error *error) {
    *graph = (HeapGraph){.addresses = addresses_of_none()};
    if (heap_classes_init(&graph->classes) < 0)
        return error_out_of_memory(error);
    int r = read_through(graph, fd, note_record, error);
    if (r < 0 || (r = heap_classes_resolve(&graph->classes, r, error)) < 0)
        return r;
    addresses_number(&graph->addresses);
    graph->places = calloc(graph->addresses.count + 1, PLACE_SIZE);
    if (!graph->places)
        return error_out_of_memory(error);
    buffer_u8(&graph->entries, 0); /* the place 0 stands for none */
    if ((r = read_through(graph, fd, add_object, error)) < 0)
        return r;
    heap_sizes_settle(&graph->sizes, &graph->addresses, &graph->classes);
    return 0;
}

void heap_graph_drop_objects(HeapGraph *graph) {
    addresses_clear(&graph->addresses);
    array_clear(&graph->roots);
    buffer_clear(&graph->entries);
    free(TAKE_PTR(graph->places));
}

void heap_graph_clear(HeapGraph *graph) {
    heap_graph_drop_objects(graph);
    heap_classes_clear(&graph->classes);
}

static uint64_t place_of(const HeapGraph *graph, uint32_t number) {
    uint64_t place = 0;
    memcpy(&place, graph->places + (size_t)number * PLACE_SIZE, PLACE_SIZE);
    return place;
}

void heap_graph_prefetch(const HeapGraph *graph, const uint32_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(graph->places + (size_t)numbers[i] * PLACE_SIZE);
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(graph->entries.bytes.items + place_of(graph, numbers[i]));
}

bool heap_graph_object(const HeapGraph *graph, uint32_t number, HeapObject *ret) {
    uint64_t place = place_of(graph, number);
    if (place == 0)
        return false;
    Cursor entry =
        cursor_of(graph->entries.bytes.items + place, graph->entries.bytes.count - place);
    *ret = (HeapObject){cursor_uleb(&entry), .last_target = number};
    const HeapClass *class = heap_class(&graph->classes, ret->class);
    ret->length = class->element_type || class->words_end ? cursor_uleb(&entry) : 0;
    ret->reference_count = class->element_type == HPROF_OBJECT ? ret->length
                           : class->element_type               ? 0
                                                               : class->slot_count;
    ret->references = entry;
    return true;
}
