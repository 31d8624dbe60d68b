#include "daemon/kernel/bpf_sizes.h"

#include <bpf/bpf.h>
#include <endian.h>

#include "symbolizer/kernel.h"

/* The kernel's limit for one program. */
#define MAX_FUNCTIONS 256

static void add_program(BpfSizes *sizes, int fd) {
    uint64_t tags[MAX_FUNCTIONS] = {0};
    uint32_t lengths[MAX_FUNCTIONS] = {0};
    struct bpf_prog_info info = {.nr_prog_tags = MAX_FUNCTIONS,
                                 .prog_tags = (uintptr_t)tags,
                                 .nr_jited_func_lens = MAX_FUNCTIONS,
                                 .jited_func_lens = (uintptr_t)lengths};
    uint32_t info_size = sizeof(info);
    if (bpf_obj_get_info_by_fd(fd, &info, &info_size) < 0)
        return;
    /* A tag is a hash of the instructions, whose machine code can differ a little. */
    for (size_t i = 0; i < MAX_FUNCTIONS && lengths[i] > 0; i++) {
        uint32_t *size = table_ensure(sizes, &(uint64_t){be64toh(tags[i])});
        if (size)
            *size = MAX(*size, lengths[i]);
    }
}

BpfSizes bpf_sizes_read(void) {
    BpfSizes sizes = TABLE_OF(uint64_t, uint32_t);
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        CLEANUP(closep) int fd = bpf_prog_get_fd_by_id(id);
        if (fd >= 0)
            add_program(&sizes, fd);
    }
    return sizes;
}

/* "bpf_prog_6deef7357e7b4530_sd_devices" */
uint64_t bpf_sizes_find(const void *sizes, const char *name) {
    const char *tag = startswith(name, KERNEL_PROGRAM_PREFIX);
    const uint32_t *size = tag ? table_get(sizes, &(uint64_t){strtoull(tag, NULL, 16)}) : NULL;
    return size ? *size : 0;
}
