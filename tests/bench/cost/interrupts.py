"""The time that each profiler takes in its sampling interrupt, from interrupts.bpf.c."""

import ctypes
import struct
from contextlib import ExitStack
from dataclasses import astuple, dataclass

from support import BUILD, Cgroup, require

OBJECT = BUILD / "tests/bench/interrupts.bpf.o"
ACCOUNT = struct.Struct("4Q")


@dataclass
class Interrupts:
    seconds: float = 0
    count: int = 0
    shared: int = 0  # those that came right after another profiler's
    bpf_seconds: float = 0  # a part of `seconds`

    def __sub__(self, earlier):
        pairs = zip(astuple(self), astuple(earlier), strict=True)
        return Interrupts(*(now - then for now, then in pairs))

    @property
    def seconds_besides_bpf(self) -> float:
        return self.seconds - self.bpf_seconds


def libbpf(name: str, *arguments, returns=ctypes.c_int):
    """Calls a function that fails with a negative number or a null pointer."""
    function = ctypes.CDLL("libbpf.so.1", use_errno=True)[name]
    function.restype = returns
    result = function(*arguments)
    if returns and (result is None or result < 0):
        raise OSError(ctypes.get_errno(), f"{name} failed")
    return ctypes.c_void_p(result) if returns is ctypes.c_void_p else result


def cgroup_id(cgroup: Cgroup) -> int:
    return cgroup.path.stat().st_ino


class InterruptMeter(ExitStack):
    """A context manager that times the interrupts of what runs in the cgroup `scene`."""

    def __init__(self, scene: Cgroup) -> None:
        super().__init__()
        self.scene = scene

    def __enter__(self):
        require(OBJECT.exists(), f"{OBJECT} is missing; build with -Dtests=true")
        pointer = {"returns": ctypes.c_void_p}
        programs = libbpf("bpf_object__open_file", bytes(OBJECT), None, **pointer)
        self.callback(libbpf, "bpf_object__close", programs, returns=None)
        libbpf("bpf_object__load", programs)
        for name in b"on_timer_exit", b"on_timer_entry":
            program = libbpf("bpf_object__find_program_by_name", programs, name, **pointer)
            link = libbpf("bpf_program__attach", program, **pointer)
            self.callback(libbpf, "bpf_link__destroy", link)
        self.accounts = libbpf("bpf_object__find_map_fd_by_name", programs, b"accounts")
        return self

    def watch(self, owner: Cgroup) -> None:
        """Starts to time the timers that the threads in `owner` open."""
        key, account = struct.pack("Q", cgroup_id(owner)), [cgroup_id(self.scene), 0, 0, 0]
        libbpf("bpf_map_update_elem", self.accounts, key, ACCOUNT.pack(*account), ctypes.c_uint64())

    def read(self, owner: Cgroup) -> Interrupts:
        key, account = struct.pack("Q", cgroup_id(owner)), ctypes.create_string_buffer(ACCOUNT.size)
        libbpf("bpf_map_lookup_elem", self.accounts, key, account)
        _scene, nanoseconds, count, shared = ACCOUNT.unpack(account.raw)
        return Interrupts(nanoseconds / 1e9, count, shared)
