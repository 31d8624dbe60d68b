/* All programs are one object, since they share the ring, the scope and the unwinder.
 *
 * The object must load on Linux 5.10, and parts of it are close to the verifier's limits. That
 * explains these habits:
 *
 * - A global function (`__noinline`, WALK_FUNCTION) is verified once and not at each call. It
 *   takes only scalars, so it looks its state up again and tests that for NULL.
 * - A chain of calls may have 8 frames and 512 bytes of stack, so large state lives in maps.
 * - An empty `__asm__` on a value makes the compiler keep the check that the verifier has to
 *   see.
 *
 * A change that looks harmless may not load on another kernel. See tests/e2e/test_bpf_limits.py. */
#include "bpf/lifecycle.h"
#include "bpf/source_alloc.h"
#include "bpf/source_call.h"
#include "bpf/source_cpu.h"
#include "bpf/source_disk.h"
#include "bpf/source_fault.h"
#include "bpf/source_growth.h"
#include "bpf/source_malloc.h"
#include "bpf/source_run.h"
#include "bpf/source_wait.h"
#include "bpf/source_wait_scan.h"
#include "bpf/source_wait_survey.h"
#include "bpf/source_wakeup.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
