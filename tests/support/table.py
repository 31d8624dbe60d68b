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


def print_checks(checks: list[tuple[bool, str]]) -> bool:
    """Returns whether all passed."""
    for passed, text in checks:
        print("ok" if passed else "not ok", text)
    return all(passed for passed, _ in checks)
