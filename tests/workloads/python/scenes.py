"""usage: scenes.py SCENE...

Plays the scenes in turn until its input ends. It runs on CPython 3.8 and later.
"""

import asyncio
import ctypes
import os
import re
import select
import sys
import threading

from shop import burn
from shop.cart import Cart

SLICE = 0.01
THREAD_NAME = "order-worker-für-注文-17"


def method():
    Cart().total(SLICE)


def constructor():
    Cart(SLICE)


def regex():
    re.search(r"^(a+)+$", "a" * 17 + "!")


def compare(left, right):
    burn(SLICE)
    return 0


def callback():
    comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, comparison)


def produce():
    yield burn(SLICE)


def relay():
    yield from produce()


def generator():
    sum(relay())


async def fetch():
    await asyncio.sleep(0)
    burn(SLICE)


async def handle():
    await fetch()


def coroutine():
    asyncio.run(handle())


def größe_注文():
    burn(SLICE)


def unicode():
    größe_注文()


def descend(depth):
    return descend(depth - 1) if depth else burn(SLICE)


def recursion():
    descend(60)


def too_deep():
    descend(700)


def in_thread():
    burn(20 * SLICE)


def thread():
    worker = threading.Thread(target=in_thread, name=THREAD_NAME)
    worker.start()
    worker.join()


def call_back_for_ever():
    while True:
        callback()


def busy_thread():
    threading.Thread(target=call_back_for_ever, name=THREAD_NAME, daemon=True).start()
    sys.stdin.read()


def in_child():
    burn(3 * SLICE)


def fork():
    if os.fork() == 0:
        in_child()
        os._exit(0)
    os.wait()


def in_greenlet():
    burn(SLICE)


def greenlets():
    import greenlet

    def run():
        greenlet.getcurrent().parent.switch()
        in_greenlet()

    # The frames that started it are gone by the time that it works.
    started = greenlet.greenlet(run)
    sorted([0], key=lambda _: started.switch())
    started.switch()


def witness(serial):
    """A function that lives for good, and whose name ends as the serial number does."""
    scope = {"burn": burn}
    exec(f"def witness_{serial}(): burn(0.001)", scope)
    return scope[f"witness_{serial}"]


WITNESSES = [witness(serial) for serial in range(10)]


def churn():
    """Code objects that differ in their names alone, and so take each other's addresses."""
    for serial in range(100, 120):
        scope = {"witness": WITNESSES[serial % 10]}
        exec(compile(f"def job_{serial}(): witness()", f"job_{serial}.py", "exec"), scope)
        scope.pop(f"job_{serial}")()


def corrupt():
    """Overwrites the type of a code object that is on the stack."""
    code = sys._getframe().f_code
    type_at = id(code) + object.__basicsize__ - ctypes.sizeof(ctypes.c_void_p)
    code_type = ctypes.c_void_p.from_address(type_at)
    original, code_type.value = code_type.value, id(object)
    burn(20 * SLICE)
    code_type.value = original


def subinterpreter():
    module = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    other = module.create()
    module.run_string(other, "def inner():\n    for _ in range(5_000_000): pass\ninner()")
    module.destroy(other)


def three_quarters():
    return burn(3 * SLICE)


def one_quarter():
    return burn(SLICE)


SPENT = {"three_quarters": 0, "one_quarter": 0}


def split():
    for part in (three_quarters, one_quarter):
        SPENT[part.__name__] += part()


def heavy():
    for _ in range(30_000):
        pass


def light():
    for _ in range(10_000):
        pass


def counted_split():
    """For an emulated CPU, whose clock goes on while its host keeps it waiting."""
    heavy()
    light()


def await_order(event):
    event.wait()


def idle():
    """Starts a thread that only waits, says so, and waits too."""
    threading.Thread(
        target=await_order, args=[threading.Event()], name="idler", daemon=True
    ).start()
    print("waiting", flush=True)
    sys.stdin.read()


def main():
    while not select.select([sys.stdin], [], [], 0)[0]:
        for scene in sys.argv[1:]:
            globals()[scene]()
    for name, seconds in SPENT.items():
        print(name, round(seconds * 1e9))


main()
