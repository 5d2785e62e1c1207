"""A busy program whose every call takes well under a microsecond. Each line that calls names its callees."""


def first():
    return 1


def second():
    return 2


def numbers():
    for _ in range(3):
        yield first()  # calls first


def left():
    first()  # calls first
    for _ in numbers():  # calls numbers
        pass


def größe(depth):
    if depth:
        größe(depth - 1)  # calls größe
    second()  # calls second


print("ready", flush=True)
while True:
    left()  # calls left
    größe(3)  # calls größe
