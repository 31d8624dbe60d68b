#include "runtimes/python/inspect.h"

#include <fnmatch.h>
#include <stdio.h>

#include "arch/instruction.h"
#include "runtimes/loop_parts.h"
#include "runtimes/python/versions.h"

#define LOOP "_PyEval_EvalFrameDefault"

/* The functions that only pass a call on, in any version. */
static const char *const dispatchers[] = {
    "_PyEval_EvalFrame",
    "_PyEval_Vector",
    "_PyEval_EvalCode*",
    "PyEval_Eval*",
    "_PyEvalFramePushAndInit*",
    "_PyEval*FrameClearAndPop",
    "_TAIL_CALL_*",
    "_PyFunction_Vectorcall",
    "function_code_fastcall",
    "call_function",
    "do_call_core",
    "*PyObject_Vectorcall*",
    "*PyObject_Call*",
    "_PyObject_FastCall*",
    "*PyVectorcall_Call",
    "method_vectorcall*",
    "cfunction_vectorcall*",
    "cfunction_call*",
    "PyCFunction_Call",
    "_Py*Call*_StackRef*",
    "slot_tp_call",
    "object_vacall",
    "vectorcall_method",
    "gen_send_ex*",
    "_PyGen_Send",
    "PyGen_am_send",
    "PyIter_Send",
};

/* Py_Version exists from 3.11. Each version before it is known by a function that it added. */
static uint64_t find_version(const InspectedFile *file) {
    static const char *const added[] = {"PyCode_NewWithPosOnlyArgs", "PyCMethod_New",
                                        "PyGC_Enable"};
    uint64_t address = inspected_symbol(file, "Py_Version");
    if (address) {
        Cursor version = elf_file_at(file->elf, address);
        return cursor_u32(&version);
    }
    for (unsigned i = ELEMENTSOF(added); i-- > 0;)
        if (inspected_symbol(file, added[i]))
            return PYTHON_VERSION(3, 8 + i);
    return 0;
}

static FrameRole role_by_name(const char *symbol) {
    /* The second tells a wait for a lock from others; see locks.c. */
    if (!symbol || startswith(symbol, "_PyObject_MakeTpCall"))
        return ROLE_MACHINERY;
    /* A compiler's copies and parts of a function have a suffix after a dot. */
    char name[64];
    (void)snprintf(name, sizeof(name), "%.*s", (int)strcspn(symbol, "."), symbol);
    if (streq(name, LOOP))
        return ROLE_LOOP;
    for (size_t i = 0; i < ELEMENTSOF(dispatchers); i++)
        if (fnmatch(dispatchers[i], name, 0) == 0)
            return ROLE_DISPATCH;
    return ROLE_NONE;
}

static void give_roles(const InspectedFile *file, uint64_t loop_address) {
    ARRAY_FOREACH(function, &file->functions->list)
        function->role = role_by_name(function->name);
    loop_mark_cold_parts(file, loop_address);
}

/* A greenlet runs on the stack of the one that started it, whose frames stay there, out of date. */
static void inspect_greenlet(const InspectedFile *file) {
    if (inspected_symbol(file, "PyInit__greenlet") || inspected_symbol(file, "PyInit_greenlet"))
        ARRAY_FOREACH(function, &file->functions->list)
            function->role = ROLE_COROUTINES;
}

bool python_inspect(const InspectedFile *file, Buffer *facts) {
    if (file->elf->machine != ARCH_ELF_MACHINE || file->elf->word_size != sizeof(uint64_t))
        return false;
    /* Versions that are too old have it too, and are to be reported. */
    if (!inspected_symbol(file, "PyEval_EvalFrameEx") && !inspected_symbol(file, LOOP)) {
        inspect_greenlet(file);
        return false;
    }
    PythonFacts found = {find_version(file), inspected_symbol(file, "_PyRuntime"),
                         inspected_symbol(file, "PyCode_Type")};
    Cursor runtime = elf_file_at(file->elf, found.runtime);
    if (found.version >= PYTHON_VERSION(3, 13))
        cursor_read(&runtime, found.debug_offsets, sizeof(found.debug_offsets));
    buffer_append(facts, &found, sizeof(found));

    Python python;
    if (python_lay_out(cursor_of(&found, sizeof(found)), 0, &python, NULL) >= 0)
        give_roles(file, inspected_symbol(file, LOOP));
    return true;
}
