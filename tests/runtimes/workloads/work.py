def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def mandel(size: int) -> int:
    inside = 0
    for y in range(size):
        for x in range(size):
            cr, ci, zr, zi, i = 2 * x / size - 1.5, 2 * y / size - 1, 0.0, 0.0, 0
            while i < 60 and zr * zr + zi * zi < 4:
                zr, zi, i = zr * zr - zi * zi + cr, 2 * zr * zi + ci, i + 1
            inside += i == 60
    return inside


def sieve(n: int) -> int:
    composite, primes = bytearray(n + 1), 0
    for i in range(2, n + 1):
        if not composite[i]:
            primes += 1
            for j in range(2 * i, n + 1, i):
                composite[j] = 1
    return primes


def collatz(n: int) -> int:
    steps = 0
    for v in range(1, n):
        while v != 1:
            v = 3 * v + 1 if v % 2 else v // 2
            steps += 1
    return steps


print(sum(fib(26) + mandel(200) + sieve(500000) + collatz(10000) for _ in range(40)))
