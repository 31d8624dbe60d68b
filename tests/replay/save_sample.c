/* usage: save_sample PID TID FILE
 *
 * Stops a thread for a moment, prints its stack as replay_sample will, and saves the sample. It
 * parses the process's files without a sandbox, so use it on the tests' own workloads only. */
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/table.h"
#include "daemon/processes/procfs.h"
#include "symbolizer/index_build.h"
#include "symbolizer/worker/file_view.h"
#include "tests/replay/saved_sample.h"

static SavedSample sample;
static Table memory; /* an address -> the byte there */
static ProcfsMappings mappings;
static Table indexes; /* path -> Index * */

/* The linker sends the product's calls of remote_read() here. So just the bytes that were asked for
 * are saved, and not the blocks around them, which may hold a library's code or the environment. */
bool saving_read(Remote *remote, uint64_t address, void *out, size_t size);
bool saving_read(Remote *remote, uint64_t address, void *out, size_t size) {
    if (!remote->failed)
        remote->failed =
            address > INT64_MAX || pread(remote->fd, out, size, (off_t)address) != (ssize_t)size;
    if (remote->failed)
        memset(out, 0, size);
    for (size_t i = 0; !remote->failed && i < size; i++) {
        uint8_t *byte = table_ensure(&memory, &(uint64_t){address + i});
        if (!byte)
            abort();
        *byte = ((const uint8_t *)out)[i];
    }
    return !remote->failed;
}

static void write_memory(Buffer *out) {
    for (size_t i = 0; i < memory.count; i++) {
        uint64_t start = *(const uint64_t *)table_key(&memory, i);
        if (table_get(&memory, &(uint64_t){start - 1}))
            continue;
        CLEANUP(buffer_clear) Buffer run = {0};
        for (const uint8_t *byte;
             (byte = table_get(&memory, &(uint64_t){start + run.bytes.count}));)
            buffer_u8(&run, *byte);
        saved_sample_write_memory(out, start, run.bytes.items, run.bytes.count);
    }
}

static const Index *index_of(const KernelMapping *mapping, uint64_t *ret_bias) {
    Index **index = mapping->path[0] == '/' ? table_ensure(&indexes, mapping->path) : NULL;
    if (index && !*index) {
        CLEANUP(closep) int in = open(mapping->path, O_RDONLY), out = memfd_create("index", 0);
        CLEANUP(elf_file_clear) ElfFile file = {0};
        CLEANUP(file_view_close) Cursor bytes = {0};
        if (file_view_open(in, &bytes) >= 0 && elf_file_parse(&file, bytes) >= 0 &&
            index_build(&file, NULL, INDEX_EVERYTHING, &runtime_inspector, out) >= 0)
            index_open(out, index);
    }
    uint64_t address;
    if (!index || !*index ||
        index_mapping_address(*index, mapping->file_offset, mapping->end - mapping->start,
                              &address) < 0)
        return NULL;
    *ret_bias = mapping->start - address;
    return *index;
}

static bool look_up(uint64_t address, Place *ret) {
    ARRAY_FOREACH(mapping, &mappings) {
        if (address < mapping->start || address >= mapping->end)
            continue;
        uint64_t bias;
        const Index *index = index_of(mapping, &bias);
        ret->code.kind = index ? CODE_FILE : CODE_GENERATED;
        IndexFunction function = {0};
        if (index) {
            function = index_function(index, address - bias);
            ret->code.row = index_row(index, address - bias);
            AddressRange own = runtime_code_of_index(index, bias);
            if (address >= own.start && address < own.end)
                ret->code.kind = CODE_RUNTIME;
        }
        ret->frame =
            (Frame){.name = function.name ?: basename(mapping->path), .role = function.role};
        return true;
    }
    return false;
}

static void find_runtime(void) {
    ARRAY_FOREACH(mapping, &mappings) {
        if (sample.runtime || !runtime_of_file_name(basename(mapping->path)))
            continue;
        sample.file = (RuntimeFile){.start = mapping->start, .end = mapping->end};
        sample.runtime = runtime_of_index(index_of(mapping, &sample.file.bias), &sample.file.facts);
    }
}

static int read_registers(pid_t tid) {
    struct user_regs_struct at;
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&at, sizeof(at)}) < 0)
        return negative_errno();
#ifdef ARCH_ARM64
    sample.position = (struct walk_position){at.pc, .interrupted = true};
    memcpy(sample.position.registers, &at, sizeof(sample.position.registers));
    struct iovec pointer = {&sample.thread_pointer, sizeof(sample.thread_pointer)};
    return ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS, &pointer) < 0 ? negative_errno() : 0;
#else
    sample.thread_pointer = at.fs_base;
    sample.position =
        (struct walk_position){at.rip,
                               {at.rax, at.rdx, at.rcx, at.rbx, at.rsi, at.rdi, at.rbp, at.rsp,
                                at.r8, at.r9, at.r10, at.r11, at.r12, at.r13, at.r14, at.r15},
                               .interrupted = true};
    return 0;
#endif
}

static int stop_thread(void) {
    pid_t tid = (pid_t)sample.tid;
    if (ptrace(PTRACE_SEIZE, tid, 0, 0) < 0 || ptrace(PTRACE_INTERRUPT, tid, 0, 0) < 0 ||
        waitpid(tid, NULL, __WALL) < 0)
        return negative_errno();
    return read_registers(tid);
}

int main(int argc, char **argv) {
    if (argc != 4)
        return EXIT_FAILURE;
    memory = TABLE_OF(uint64_t, uint8_t);
    indexes = STRING_TABLE_OF(Index *);
    sample = (SavedSample){
        .pid = strtoul(argv[1], NULL, 10), .tid = strtoul(argv[2], NULL, 10), .look_up = look_up};
    sample.memory_fd = procfs_open(sample.pid, "mem", O_RDONLY);
    if (procfs_read_mappings(sample.pid, &mappings) < 0)
        return EXIT_FAILURE;
    find_runtime();
    if (stop_thread() < 0 || saved_sample_print(&sample, stdout) < 0)
        return EXIT_FAILURE;
    CLEANUP(buffer_clear) Buffer saved = {0};
    saved_sample_write(&sample, &saved);
    write_memory(&saved);
    CLEANUP(fclosep) FILE *file = fopen(argv[3], "we");
    return file && buffer_write(&saved, file) >= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
