#include "daemon/kernel/bpf_sizes.h"

#include <bpf/bpf.h>
#include <endian.h>

#include "symbolizer/kernel.h"

/* The kernel's limit for one program. */
#define MAX_FUNCTIONS 256
#define PAGE_OFFSET_MASK 0xfff

typedef struct Key {
    uint64_t tag, page_offset;
} Key;

static void add_function(BpfSizes *sizes, uint64_t tag, uint64_t address, uint32_t length) {
    Key key = {be64toh(tag), address & PAGE_OFFSET_MASK};
    uint32_t *size = table_ensure(sizes, &key);
    if (size)
        *size = MAX(*size, length);
}

static void add_program(BpfSizes *sizes, int fd) {
    uint64_t tags[MAX_FUNCTIONS] = {0}, addresses[MAX_FUNCTIONS] = {0};
    uint32_t lengths[MAX_FUNCTIONS] = {0};
    struct bpf_prog_info info = {.nr_prog_tags = MAX_FUNCTIONS,
                                 .prog_tags = (uintptr_t)tags,
                                 .nr_jited_ksyms = MAX_FUNCTIONS,
                                 .jited_ksyms = (uintptr_t)addresses,
                                 .nr_jited_func_lens = MAX_FUNCTIONS,
                                 .jited_func_lens = (uintptr_t)lengths};
    uint32_t info_size = sizeof(info);
    if (bpf_obj_get_info_by_fd(fd, &info, &info_size) < 0)
        return;
    for (size_t i = 0; i < MAX_FUNCTIONS && lengths[i] > 0; i++)
        add_function(sizes, tags[i], addresses[i], lengths[i]);
    /* Newer kernels list the main function under the whole program's tag. */
    uint64_t program_tag;
    memcpy(&program_tag, info.tag, sizeof(program_tag));
    add_function(sizes, program_tag, addresses[0], lengths[0]);
    explicit_bzero(addresses, sizeof(addresses));
}

BpfSizes bpf_sizes_read(void) {
    BpfSizes sizes = TABLE_OF(Key, uint32_t);
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        CLEANUP(closep) int fd = bpf_prog_get_fd_by_id(id);
        if (fd >= 0)
            add_program(&sizes, fd);
    }
    return sizes;
}

/* "bpf_prog_6deef7357e7b4530_sd_devices" */
uint64_t bpf_sizes_find(const void *sizes, uint64_t address, const char *name) {
    const char *tag = startswith(name, KERNEL_PROGRAM_PREFIX) ?: "";
    Key key = {strtoull(tag, NULL, 16), address & PAGE_OFFSET_MASK};
    const uint32_t *size = table_get(sizes, &key);
    return size ? *size : 0;
}
