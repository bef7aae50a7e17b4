"""Changes its frames in every way that it can, and prints a checksum."""

import asyncio
import gc
import os
import sys
import threading
import warnings


def throw(depth):
    if not depth:
        raise ValueError(depth)
    try:
        throw(depth - 1)
    finally:
        depth += 1


def recurse(depth):
    return sum(map(recurse, [depth - 1])) + 1 if depth % 16 == 1 else recurse(depth - 1) + 1 if depth else 0


def numbers(depth):
    if depth:
        yield from numbers(depth - 1)
    yield depth


async def pause(value):
    await asyncio.sleep(0)
    return value


async def gather():
    return sum(await asyncio.gather(*map(pause, range(20))))


class Cycle:
    def __init__(self):
        self.me = self

    def __del__(self):
        self.me = None


def work(seed):
    total = recurse(800) + sum(numbers(60))
    for i in range(20):
        try:
            throw(30)
        except ValueError:
            total += 1
        scope = {}
        exec(f"def f{seed}_{i}(): return sum(x for x in range({i} + 50))\nresult = f{seed}_{i}()", scope)
        total += scope["result"] + len([Cycle() for _ in range(20)])
    return total


warnings.simplefilter("ignore")
checksum = 0
for turn in range(int(sys.argv[1])):
    results = []
    threads = [threading.Thread(target=lambda n=n: results.append(work(n))) for n in range(2)]
    for thread in threads:
        thread.start()
    checksum += work(turn) + asyncio.run(gather())
    for thread in threads:
        thread.join()
    checksum += sum(results)
    if turn % 8 == 0:
        gc.collect()
        child = os.fork()
        if not child:
            os._exit(work(turn) % 100)
        checksum += os.waitpid(child, 0)[1]
print(checksum)
