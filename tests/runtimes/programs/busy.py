"""busy.py MILLISECONDS: outer > middle > leaf."""

import sys
import time


def leaf():
    return sum([i * i for i in range(20000)])


def middle():
    return leaf() + 1


def outer(milliseconds):
    start = time.process_time()
    while time.process_time() - start < milliseconds / 1000:
        middle()


print("ready", flush=True)
outer(int(sys.argv[1]))
