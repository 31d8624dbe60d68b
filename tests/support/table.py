"""Benchmarks print Markdown tables, ready for docs/performance.md."""

import statistics


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")


def spread(changes: list[float]) -> str:
    """The median and the range, or nothing for no changes."""
    if not changes:
        return ""
    return f"{statistics.median(changes):+.1%} ({min(changes):+.1%} to {max(changes):+.1%})"
