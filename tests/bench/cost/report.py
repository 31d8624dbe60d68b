"""The cost benchmark's tables."""

from bench.cost.slowdown import NONE
from bench.cost.steady import Figures
from support.cost import mib
from support.table import print_header, print_row, spread

NOT_MEASURED = "-"

LEGEND = """
- CPU is in µs a `cpu` sample, after the warm-up. BPF is the kernel's timing of all programs, which
  adds two clock readings to each run. Workers are the daemon's other processes.
- Finishing is sealing the segment, `perf script`, or writing out the JFR file.
- "Together" and the shares of the machine are those four, as the budget counts them. "Fully busy"
  scales the share to a workload that leaves no CPU idle.
- Interrupt is the time in the profiler's timer function while the workload runs, by one instrument
  for all: retroprofd's walk in BPF, perf's walk or copy of the stack. "With interrupt" adds it, and
  counts no BPF time twice. "Shared" timers fired right after another profiler's, in warm caches;
  to keep those few, perf-fp samples 6% less often and perf-dwarf-z 12%, except for the slowdown.
- In no column but the slowdown: entering and leaving the interrupt, the kernel's side-band records,
  stopping and starting the peers' timers at each context switch, and async-profiler's signal
  handler, which is where it walks the stack.
- Start-up is the CPU time of processes and BPF for the start and the warm-up's samples, finishing
  included. It holds the loading of symbols: by `perf script`, and by retroprofd with no cache.
- Memory is the peak after the warm-up: without `perf script`, and by async-profiler's own account.
- Bytes and whole stacks are of the whole recording, warm-up included. retroprofd's bytes include
  names, its other events and counters; perf's file needs the binaries for its names.
- A whole stack reaches its thread's entry point. perf's fp walk can do so and skip frames, and perf
  names no Java frame.
- Slowdown is lost throughput: the median of the rounds, and their range. Each profiler starts anew
  a second before its turn. perf follows processes, and async-profiler sees only the JVM.
"""


def memory_cell(size: int) -> str:
    return mib(size) if size else NOT_MEASURED


def print_cpu(results: dict[str, Figures]) -> None:
    print_header(
        *["CPU", "Samples", "BPF, µs", "Process, µs", "Workers, µs", "Finishing, µs"],
        *["Together, µs", "Interrupt, µs", "With interrupt, µs"],
        *["Timers", "Shared", "Of the machine", "Start-up, s"],
    )
    for name, figures in results.items():
        cost, samples, interrupts = figures.running, figures.samples, figures.interrupts
        own = cost.process_seconds - cost.helper_seconds
        parts = [cost.bpf_seconds, own, cost.helper_seconds, figures.finishing_seconds]
        totals = [figures.cpu_seconds, interrupts.seconds, figures.cpu_seconds_with_interrupt]
        print_row(
            name,
            round(samples),
            *(
                f"{seconds / samples * 1e6:.1f}" if seconds and samples else NOT_MEASURED
                for seconds in [*parts, *totals]
            ),
            *[interrupts.count, interrupts.shared],
            f"{figures.share_of_machine:.3%}",
            f"{figures.start_up_seconds:.2f}",
        )


def print_others(results: dict[str, Figures], losses: dict[str, list[float]]) -> None:
    print_header(
        *["The rest", "Resident, MiB", "BPF maps, MiB", "Workers, MiB"],
        *["Bytes a sample", "Whole stacks", "Slowdown"],
    )
    for name, figures in results.items():
        cost = figures.running
        print_row(
            name,
            *map(memory_cell, [figures.resident, cost.bpf_maps, cost.helpers_resident]),
            f"{figures.bytes_a_sample:.1f}" if figures.samples else NOT_MEASURED,
            f"{figures.whole_share:.1%}" if figures.samples else NOT_MEASURED,
            spread(losses.get(name, [])) or NOT_MEASURED,
        )
    if losses.get(NONE):
        print_row("none, against the round before", *[""] * 5, spread(losses[NONE]))


def print_workload(name: str, results: dict[str, Figures], losses: dict[str, list[float]]) -> None:
    window = next(iter(results.values())).window
    shares = window.busy_by_part
    parts = ", ".join(f"{part} {share:.0%}" for part, share in shares.items())
    print(f"\n{name}: {window.seconds:.0f} s, with {window.busy:.0%} of the machine busy")
    print(f"({parts})\n" if len(shares) > 1 else "")
    print_cpu(results)
    print()
    print_others(results, losses)


def ratio(ours: float, theirs: float) -> str:
    return f"{ours / theirs:.3f}" if theirs else NOT_MEASURED


def print_own_budgets(workloads: dict[str, Figures]) -> None:
    print_header("retroprofd", "Of the machine", "Fully busy", "MiB with maps and workers")
    print_row("Budget", "idle 0.02%", "0.25%", "56, less the workers'")
    for name, ours in workloads.items():
        share, busy = ours.share_of_machine, ours.window.busy
        memory = ours.resident + ours.running.bpf_maps + ours.running.helpers_resident
        print_row(
            name, f"{share:.3%}", f"{share / busy:.3%}" if busy else NOT_MEASURED, mib(memory)
        )


def print_beside_dwarf(workloads: dict[str, tuple[Figures, Figures]]) -> None:
    print_header(
        *["Of perf-dwarf's", "CPU a sample, with interrupt", "Without"],
        *["With both start-ups and interrupt", "Without", "Disk", "Whole stacks, and its"],
    )
    print_row("Budget", "0.333", "", "", "", "1/50", "More")
    for name, (ours, dwarf) in workloads.items():
        print_row(
            name,
            *(
                ratio(cpu(ours, with_interrupt), cpu(dwarf, with_interrupt))
                for cpu in (Figures.cpu_a_sample, Figures.cpu_a_sample_from_start)
                for with_interrupt in (True, False)
            ),
            f"1/{dwarf.bytes_a_sample / ours.bytes_a_sample:.0f}",
            f"{ours.whole_share:.1%} and {dwarf.whole_share:.1%}",
        )


def print_budgets(workloads: dict[str, dict[str, Figures]]) -> None:
    ours, dwarf = (
        {name: results[profiler] for name, results in workloads.items() if profiler in results}
        for profiler in ("retroprofd", "perf-dwarf")
    )
    if ours:
        print_own_budgets(ours)
    if ours and dwarf:
        print()
        print_beside_dwarf({name: (ours[name], dwarf[name]) for name in dwarf})
