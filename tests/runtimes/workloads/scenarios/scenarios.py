"""Spends CPU time in `burn`, called in each way that a stack can come about."""

import asyncio
import ctypes
import gc
import os
import sys
import threading
import time

SECONDS = float(sys.argv[1])


def burn(seconds=SECONDS):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(1000):
            pass


class Orders:
    def parse(self):
        burn()  # in Orders.parse


def größe():
    burn()


def in_generator():
    yield burn()


def delegates():
    yield from in_generator()


def drains():
    list(delegates())


async def in_coroutine():
    await asyncio.sleep(0)
    burn()


async def awaits():
    await in_coroutine()


def in_callback(_left, _right):
    burn()
    return 0


def sorts():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(in_callback)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)


def in_thread():
    burn()


def in_child():
    burn()
    os._exit(0)


def evaluates():
    """Each function is freed before the next is made, so that they share their addresses."""
    for number in range(100, 200):
        scope = {"burn": burn}
        exec(compile(f"def made_{number}(): burn({SECONDS / 50})", f"<made {number}>", "exec"), scope)
        globals()[f"calls_{number % 2}"](scope.pop(f"made_{number}"))


def calls_0(function):
    function()


def calls_1(function):
    function()


def collects():
    kept = [[] for _ in range(50000)]
    end = time.thread_time() + SECONDS
    done = threading.Event()
    threading.Thread(target=done.wait).start()
    while time.thread_time() < end:
        gc.collect()
    done.set()
    return kept


def through_c(depth):
    return max([depth - 1], key=through_c) if depth else burn()


def too_deep(depth):
    return too_deep(depth - 1) if depth else burn()


Orders().parse()
größe()
drains()
asyncio.run(awaits())
sorts()
evaluates()
collects()
sys.setrecursionlimit(3000)
through_c(200)
too_deep(1500)
if not os.fork():
    in_child()
os.wait()
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
