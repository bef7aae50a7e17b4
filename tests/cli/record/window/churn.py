"""A server that compiles a function with a new name in each round, and runs every tenth in a fork child."""

import itertools
import os
import sys
import time

SOURCE = "def fresh{0}():\n    for _ in range(200_000): pass\nfresh{0}()"

for number in itertools.count():
    code, before = compile(SOURCE.format(number), f"<round {number}>", "exec"), time.thread_time()
    if number % 10 == 0 and (child := os.fork()):
        os.waitpid(child, 0)
    elif number % 10 == 0:
        exec(code, {})
        os._exit(0)
    exec(code, {})
    time.sleep((time.thread_time() - before) * (1 / float(sys.argv[1]) - 1))
