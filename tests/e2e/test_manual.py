"""The man pages and completions that the build makes from the programs' help."""

import os
import re

import pytest

from support import BUILD, RETROPROFD, require_tool, retroprof
from support.process import run

MANUAL = BUILD / "packaging"


def rendered(page):
    result = run([require_tool("man"), "--warnings", "--local-file", MANUAL / page])
    assert result.stderr == ""
    return result.stdout


def flags_in(text):
    return set(re.findall(r"(?m)^ +(?:-\w, )?(--[\w-]+)", text)) - {"--help"}


def test_man_pages_have_every_verb_and_flag():
    page = rendered("retroprof.1")
    verbs = re.findall(r"(?m)^  ([a-z]+)  ", retroprof("--help").stdout)
    assert {"record", "top", "push"} <= set(verbs)
    for verb in verbs:
        assert f"\n   {verb}\n" in page
        assert flags_in(retroprof(verb, "--help").stdout) <= flags_in(page)
    assert flags_in(run([RETROPROFD, "--help"]).stdout) <= flags_in(rendered("retroprofd.8"))
    assert re.search(r"max-size = .*host-label = ", rendered("retroprof.conf.5"), re.DOTALL)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("retroprof fl", ["flame"]),
        ("retroprof top --sin", ["--since"]),
        ("retroprof export --format s", ["speedscope"]),
        ("retroprof export --format = pp", ["pprof"]),
        ("retroprof export --format o", ["otlp"]),
        ("retroprof push --protocol o", ["otlp"]),
        ("retroprof top --since --", []),
        ("retroprofd --max-", ["--max-size", "--max-age", "--max-memory"]),
    ],
)
def test_bash_completes(line, offered):
    script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _retroprof "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    assert (
        run(["bash", "-c", script, MANUAL / "retroprof", *line.split()]).stdout.split() == offered
    )


def test_zsh_completes(tmp_path):
    """Completion needs a terminal. Each line is completed by tabs, and then echoed."""
    script = r"""zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell "fpath=($0 \$fpath); autoload compinit; compinit -u -D; echo re''ady"
        zpty -r shell output '*ready*'
        zpty -w shell $'bindkey -e; retroprof() { echo "<$*>" }'
        zpty -w shell $'retroprof expo\t--forma\tspee\t'
        zpty -r shell output '*<exp*>*'; print -r -- $output"""
    env = os.environ | {"HOME": str(tmp_path), "TERM": "xterm"}
    output = run([require_tool("zsh"), "-f", "-c", script, MANUAL], env=env, cwd=tmp_path).stdout
    assert "<export --format=speedscope>" in output
