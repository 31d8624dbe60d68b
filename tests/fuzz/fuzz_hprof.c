#include <sys/mman.h>

#include "base/file.h"
#include "formats/hprof/search.h"
#include "tests/fuzz/fuzz.h"

static int count_objects(void *left, const Sample *sample) {
    *(uint64_t *)left -= sample->count;
    return 0;
}

static void search(HeapGraph *graph, const char *root) {
    CLEANUP(heap_paths_clear) HeapPaths paths = heap_paths_of_none(&graph->classes, root);
    if (heap_search(graph, root, &paths, NULL) < 0)
        return;
    uint64_t left = paths.objects;
    if (heap_paths_visit(&paths, &(Sample){0}, count_objects, &left) < 0 || left != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(closep) int fd = memfd_create("dump", MFD_CLOEXEC);
    CLEANUP(heap_graph_clear) HeapGraph graph = {0};
    if (file_write_all(fd, data, size) < 0 || heap_graph_read(&graph, fd, NULL) < 0)
        return 0;
    search(&graph, NULL);
    search(&graph, "Shop.ALL");
    return 0;
}
