"""Does nothing but call, and prints its CPU time."""

import sys
import time


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


start = time.process_time()
for _ in range(int(sys.argv[1])):
    fibonacci(24)
print(time.process_time() - start)
