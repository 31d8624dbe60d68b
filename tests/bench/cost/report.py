"""The cost benchmark's tables."""

from bench.cost.slowdown import NONE
from bench.cost.steady import Figures
from support.cost import MIB
from support.table import print_header, print_row, spread

NOT_MEASURED = "-"

LEGEND = """
- CPU is in µs a `cpu` sample, after the warm-up. BPF is the kernel's timing of all programs, which
  adds two clock readings to each run. Workers are the daemon's other processes.
- Finishing is sealing the segment, `perf script`, or writing out the JFR file.
- Not in any CPU column: the timer interrupt, perf's walk or copy of the stack in the kernel, and
  async-profiler's signal handler. Only the slowdown holds those, so the columns favour the peers.
- Start-up is the CPU time of processes for the start and the warm-up's samples, finishing included.
  It holds the loading of symbols: by `perf script`, and by retroprofd with an empty index cache.
- Memory is the peak after the warm-up: without `perf script`, and by async-profiler's own account.
- Bytes and whole stacks are of the whole recording, warm-up included. retroprofd's bytes include
  names, its other events and counters; perf's file needs the binaries for its names.
- A whole stack reaches its thread's entry point. perf's fp walk can do so and skip frames, and perf
  names no Java frame.
- Slowdown is lost throughput: the median of the rounds, and their range. Each profiler starts anew
  a second before its turn. perf follows processes, and async-profiler sees only the JVM.
"""


def mib(size: int) -> str:
    return f"{size / MIB:.1f}" if size else NOT_MEASURED


def print_cpu(results: dict[str, Figures]) -> None:
    print_header(
        *["CPU", "Samples", "BPF, µs", "Process, µs", "Workers, µs", "Finishing, µs"],
        *["Together, µs", "Of the machine", "Start-up, s"],
    )
    for name, figures in results.items():
        cost, samples = figures.running, figures.samples
        own = cost.process_seconds - cost.helper_seconds
        parts = [cost.bpf_seconds, own, cost.helper_seconds, figures.finishing_seconds]
        print_row(
            name,
            round(samples),
            *(
                f"{seconds / samples * 1e6:.1f}" if seconds and samples else NOT_MEASURED
                for seconds in [*parts, figures.cpu_seconds]
            ),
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
            *map(mib, [figures.resident, cost.bpf_maps, cost.helpers_resident]),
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
    print(f"\n{name}: {window.seconds:.0f} s, with {sum(shares.values()):.0%} of the machine busy")
    print(f"({parts})\n" if len(shares) > 1 else "")
    print_cpu(results)
    print()
    print_others(results, losses)


def beside_dwarf(ours: Figures, dwarf: Figures | None) -> list[str]:
    if not dwarf:
        return [NOT_MEASURED] * 4
    return [
        f"{ours.cpu_a_sample / dwarf.cpu_a_sample:.3f}" if dwarf.cpu_a_sample else NOT_MEASURED,
        f"{ours.cpu_a_sample_from_start / dwarf.cpu_a_sample_from_start:.3f}",
        f"1/{dwarf.bytes_a_sample / ours.bytes_a_sample:.0f}",
        f"{ours.whole_share:.1%} and {dwarf.whole_share:.1%}",
    ]


def print_budgets(workloads: dict[str, dict[str, Figures]]) -> None:
    print_header(
        *["retroprofd", "Of the machine", "MiB with maps and workers"],
        *["CPU a sample, of perf-dwarf's", "With both start-ups"],
        *["Disk of perf-dwarf's", "Whole stacks, and perf-dwarf's"],
    )
    print_row("Budget", "0.3%; idle 0.02%", 64, "0.333", "", "1/50", "More")
    for name, results in workloads.items():
        if ours := results.get("retroprofd"):
            memory = ours.resident + ours.running.bpf_maps + ours.running.helpers_resident
            ratios = beside_dwarf(ours, results.get("perf-dwarf"))
            print_row(name, f"{ours.share_of_machine:.3%}", mib(memory), *ratios)
