#include "store/frame_order.h"

static int compare_texts(const char *a, const char *b) {
    if (a == b)
        return 0;
    return a && b ? strcmp(a, b) : COMPARE(!!a, !!b);
}

/* A name is one function in every build of its module. An address is not. */
static int compare_functions(const Frame *a, const Frame *b) {
    int order = compare_texts(a->module, b->module);
    order = order ?: COMPARE(a->kind == FRAME_KERNEL, b->kind == FRAME_KERNEL);
    order = order ?: compare_texts(a->name, b->name);
    if (order != 0 || a->name)
        return order;
    return compare_texts(a->build_id, b->build_id) ?: COMPARE(a->address, b->address);
}

bool frames_are_one_function(const Frame *a, const Frame *b) {
    return compare_functions(a, b) == 0;
}

int frame_compare(const Frame *a, const Frame *b) {
    int order = compare_functions(a, b) ?: COMPARE(a->is_inlined, b->is_inlined);
    order = order ?: compare_texts(a->build_id, b->build_id) ?: COMPARE(a->kind, b->kind);
    order = order ?: compare_texts(a->source_file, b->source_file);
    order = order ?: COMPARE(a->built_at, b->built_at) ?: COMPARE(a->start_line, b->start_line);
    return order ?: COMPARE(a->source_line, b->source_line);
}
