"""The samples of Debian's language runtimes in tests/replay/samples/arm64."""

from dataclasses import dataclass

from support import php
from support.saved_samples import CASES

# What their commands need of tests/workloads.
FOLDERS = ["perl", "php", "python", "ruby", "v8"]
CLASSES = ["java/InlinedSplit.java", "java/Medley.java", "java/Work.java"]


@dataclass
class Saved:
    command: str
    # The stack has these in this order, and ends with the last.
    frames: list[str]
    # The newest thread whose name in the kernel starts so is sampled, or else the first.
    kernel_name: str = ""
    thread: str = ""


def like(name: str, command: str, kernel_name: str = "") -> Saved:
    """Of the scene that x86-64's sample of this name has."""
    return Saved(command, CASES[name].frames, kernel_name, CASES[name].thread)


PHP_JIT = " ".join(f"-d{setting}" for setting in php.MODES["tracing"])
PHP = f"php8.2 -n -dzend_extension=opcache {PHP_JIT} php/scenes.php"
SPLIT = ["call_stub", "InlinedSplit.main", "InlinedSplit.both", "InlinedSplit.heavy", "Work.spin"]
DISPATCH = ["call_stub", "java.lang.Thread.run", "Medley.run", "Medley.round", "Medley.dispatch"]

SAVED = {
    "python": like("python-debian", "python3 -B python/scenes.py busy_thread", "python3"),
    "ruby": like("ruby-debian", "ruby --disable-gems ruby/scenes.rb busy_thread", "scenes.rb"),
    "php": like("php-8.2", f"{PHP} layers"),
    "php-regex": Saved(
        f"{PHP} regex",
        [*php.in_scenes("{main}", "main", "regex"), "preg_replace", "pcre2_jit_match_8"],
    ),
    "perl": like("perl-debian", "env -i perl perl/scenes.pl busy_thread", "perl"),
    "node": like("node-18", "node v8/scenes.cjs nameless"),
    "jdk": Saved("java -Xbatch InlinedSplit 6000000", SPLIT, "java", "main"),
    "jdk-stub": Saved(
        "java -XX:TieredStopAtLevel=1 Medley 6000000",
        [*DISPATCH, "vtable chunks"],
        "medley",
        "medley-worker-für-注文-17",
    ),
}
