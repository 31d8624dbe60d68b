/* All programs are one object, since they share the ring, the scope and the unwinder. */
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
