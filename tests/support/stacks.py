"""Assertions about the stacks of the workloads."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from support.chance import assert_rare
from support.programs import Sample

Stack = list[str]

# What tests/workloads/chain.c runs under.
CHAIN = ["main", "chain_outer", "chain_middle", "chain_leaf"]

# A stripped program's _start has no name, but its callee in libc has. async-profiler starts a Java
# thread's stack at its first method.
ENTRY = re.compile(
    r"_start$|_dl_start_user$|__libc_start_main|start_thread$|_*(GI_*)?clone3?$"
    r"|java\.lang\.Thread\.run$"
)


def is_whole(stack: Stack) -> bool:
    """Whether it reaches its thread's entry point. Judged by names, so alike for any profiler."""
    return "[incomplete]" not in stack and any(ENTRY.match(name) for name in stack[:2])


def under(stacks: list[Stack], function: str) -> list[Stack]:
    return [stack for stack in stacks if function in stack]


def whole_stacks(samples: list[Sample], *functions: str) -> list[Stack]:
    """Those with all the functions, and with no frame missing or unnamed. There must be some."""
    stacks = [s["stack"] for s in samples if not {"[incomplete]", "[unknown]"} & set(s["stack"])]
    for function in functions:
        stacks = under(stacks, function)
    assert stacks, f"no whole stack has {functions}"
    return stacks


def calls_through(stack: Stack, chain: Sequence[str]) -> bool:
    """Whether each function of `chain` directly calls the next."""
    return any(stack[i : i + len(chain)] == list(chain) for i in range(len(stack)))


def summary(stacks: list[Stack]) -> str:
    commonest = Counter(";".join(stack) for stack in stacks).most_common(6)
    return "".join(f"\n{count:5} {stack[-600:]}" for stack, count in commonest)


def assert_nearly_all(
    stacks: list[Stack], holds: Callable[[Stack], object], *, rate: float, within: float
) -> None:
    """The exceptions come at a true rate of at most `rate`; see chance.assert_rare."""
    others = [stack for stack in stacks if not holds(stack)]
    assert_rare(len(others), len(stacks), rate=rate, within=within, note=summary(others or stacks))


def assert_chain(
    stacks: list[Stack], chain: Sequence[str] = CHAIN, root: str = "_start", at_least: int = 30
) -> list[Stack]:
    """Every sample in the chain's last function starts at `root` and has the whole chain.

    Returns those samples.
    """
    inside = under(stacks, chain[-1])
    assert len(inside) >= at_least, f"only {len(inside)} in {chain[-1]}:{summary(stacks)}"
    wrong = [stack for stack in inside if stack[0] != root or not calls_through(stack, chain)]
    assert not wrong, f"{len(wrong)} of {len(inside)} stacks are wrong:{summary(wrong)}"
    return inside
