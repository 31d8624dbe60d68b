#include "runtimes/dotnet/coreclr.h"

#include "arch/instruction.h"

#define VERSION_MARK "@(#)Version "
#define OLDEST_VERSION 8
#define MAX_VERSION_DIGITS 4

typedef struct CoreclrFacts {
    uint64_t globals;      /* g_dacTable: the addresses of variables, for debuggers */
    uint32_t major, minor; /* 0 if the file does not say */
} CoreclrFacts;

/* From OLDEST_VERSION on. A major version keeps its layout through its patch releases. */
static const struct dotnet_layout layouts[] = {
    {.dynamic_name = 24,
     .allocator_number = 2136,
     .module_precompiled = 1152,
     .module_assembly = 272,
     .image_layout = 120,
     .entry_points = 432},
    {.dynamic_name = 32,
     .allocator_number = 2456,
     .module_precompiled = 984,
     .module_assembly = 280,
     .image_layout = 120,
     .entry_points = 432},
    {.dynamic_name = 32,
     .allocator_number = 1856,
     .module_precompiled = 704,
     .module_assembly = 216,
     .image_layout = 128,
     .entry_points = 360},
};

/* Also moves past the character after it. */
static uint32_t read_number(Cursor *text) {
    uint32_t number = 0;
    for (int digits = 0; digits <= MAX_VERSION_DIGITS; digits++) {
        uint8_t digit = cursor_u8(text) - '0';
        if (digit > 9)
            return number;
        number = 10 * number + digit;
    }
    return 0;
}

/* No symbol has the version. It is a text among the initialised variables. */
static void find_version(const ElfFile *elf, CoreclrFacts *facts) {
    ARRAY_FOREACH(segment, &elf->segments) {
        Cursor bytes = elf_segment_bytes(elf, segment);
        if (facts->major || segment->type != PT_LOAD || !(segment->flags & PF_W) || !bytes.size)
            continue;
        const uint8_t *mark = memmem(bytes.data, bytes.size, VERSION_MARK, strlen(VERSION_MARK));
        if (!mark)
            continue;
        cursor_seek(&bytes, mark - bytes.data + strlen(VERSION_MARK));
        facts->major = read_number(&bytes);
        facts->minor = read_number(&bytes);
    }
}

bool coreclr_inspect(const InspectedFile *file, Buffer *facts) {
    CoreclrFacts found = {.globals = inspected_symbol(file, "g_dacTable")};
    if (!found.globals)
        return false;
    find_version(file->elf, &found);
    buffer_append(facts, &found, sizeof(found));
    return true;
}

static CoreclrFacts read_facts(Cursor facts) {
    CoreclrFacts found;
    cursor_read(&facts, &found, sizeof(found));
    return found;
}

void coreclr_title(Cursor facts, Buffer *out) {
    CoreclrFacts found = read_facts(facts);
    buffer_append_text(out, ".NET");
    if (found.major)
        buffer_printf(out, " %u.%u", found.major, found.minor);
}

int coreclr_lay_out(const RuntimeFile *file, Remote *memory, struct dotnet_layout *ret,
                    Error *error) {
    CoreclrFacts facts = read_facts(file->facts);
    if (ARCH_ELF_MACHINE != EM_X86_64)
        return error_set(error, -EPROTO, "retroprof reads .NET's frames only on x86-64");
    if (!facts.globals)
        return error_set(error, -EPROTO, CORECLR_LIBRARY " exports no g_dacTable");
    if (!facts.major)
        return error_set(error, -EPROTO, "its runtime does not say which version of .NET it is");
    if (facts.major - OLDEST_VERSION >= ELEMENTSOF(layouts) || facts.minor != 0)
        return error_set(error, -EPROTO, "it runs .NET %u.%u, and retroprof knows %d to %zu",
                         facts.major, facts.minor, OLDEST_VERSION,
                         OLDEST_VERSION + ELEMENTSOF(layouts) - 1);

    remote_begin(memory);
    uint64_t code_map = remote_word(memory, file->bias + facts.globals);
    if (!code_map)
        return error_set(error, memory->failed ? -ESRCH : -EAGAIN, "its runtime has not started");
    *ret = layouts[facts.major - OLDEST_VERSION];
    ret->code_map = code_map;
    return 0;
}
