def inner(count: int) -> int:
    return sum(number * number for number in range(count))


def outer() -> list[int]:
    return [inner(10000) for _ in range(600)]


outer()
