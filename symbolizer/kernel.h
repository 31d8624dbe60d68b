/* Names kernel addresses from /proc/kallsyms, modules and BPF programs included. */
#pragma once

#include "base/frame.h"
#include "base/macro.h"

#define KERNEL_PROGRAM_PREFIX "bpf_prog_"

typedef struct KernelSymbols KernelSymbols;

/* Where kptr_restrict hides addresses this succeeds, and kernel_symbols_hidden() says so. */
int kernel_symbols_load(const char *kallsyms_path, KernelSymbols **ret);
void kernel_symbols_free(KernelSymbols *symbols);
DEFINE_CLEANUP(KernelSymbols *, kernel_symbols_free)

bool kernel_symbols_hidden(const KernelSymbols *symbols);

typedef uint64_t KernelProgramSize(const void *context, uint64_t address, const char *name);
/* Replaces the guessed sizes of the BPF programs in kallsyms. One of size 0 names nothing. */
void kernel_symbols_size_programs(KernelSymbols *symbols, KernelProgramSize *size_of,
                                  const void *context);

/* Follow PERF_RECORD_KSYMBOL, which announces BPF programs and trampolines. */
int kernel_symbols_add(KernelSymbols *symbols, uint64_t address, uint64_t size, const char *name);
void kernel_symbols_remove(KernelSymbols *symbols, uint64_t address);

/* Reads the symbols again if modules came or went. Cheap enough to call every few seconds. */
int kernel_symbols_refresh(KernelSymbols *symbols);

/* The frame of the function around `address`, or NULL. It is valid until a call above. */
Frame *kernel_symbols_frame(KernelSymbols *symbols, uint64_t address);
/* A frame, and the address that it is given for, hold while this stays the same. */
uint64_t kernel_symbols_version(const KernelSymbols *symbols);
