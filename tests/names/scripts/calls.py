def inner(count):
    return sum(number * number for number in range(count))


def outer():
    return [inner(10000) for _ in range(600)]


outer()
