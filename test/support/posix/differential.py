"""Makes the same seeded calls in two folders, and fails at the first result, error or byte that differs.

    python3 -B differential.py <folder> <folder> <first seed> <seeds>
"""
import errno
import mmap
import os
import random
import sys
from ctypes import c_long

from checks import call

NAMES = ["f", "g"]
FLAGS = [os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_RDWR, os.O_WRONLY | os.O_APPEND, os.O_RDWR | os.O_APPEND]
KEEP_SIZE, PUNCH_HOLE, ZERO_RANGE = 1, 2, 16
STEPS = 120


class Side:
    """One folder, with what is open and mapped in it."""

    def __init__(self, folder, content):
        os.makedirs(folder)
        self.paths = [os.path.join(folder, name) for name in NAMES]
        for path in self.paths:
            with open(path, "wb") as file:
                file.write(content)
        self.fds = [os.open(self.paths[slot % 2], os.O_RDWR) for slot in range(4)]
        self.maps = []

    def reopen(self, slot, name, flags):
        fd = os.open(self.paths[name], flags)
        os.close(self.fds[slot])
        self.fds[slot] = fd

    def map(self, slot, access):
        self.maps.append(mmap.mmap(self.fds[slot], 0, access=access))
        if len(self.maps) > 3:
            self.maps.pop(0).close()

    def in_map(self, pick, offset, use):
        """Past the end of the file a mapping raises SIGBUS."""
        mapping = self.maps[pick % len(self.maps)] if self.maps else None
        size = min(len(mapping), mapping.size()) if mapping else 0
        return use(mapping, offset % size, size) if size else None

    def contents(self):
        return [open(path, "rb").read() for path in self.paths]

    def close(self):
        for mapping in self.maps:
            mapping.close()
        for fd in self.fds:
            os.close(fd)


def store(data):
    def use(mapping, at, size):
        mapping[at:min(size, at + len(data))] = data[:size - at]
    return use


def draw_step(draw, make_bytes):
    """A name with its arguments, and a function of a side."""
    slot, other, name = draw.randrange(4), draw.randrange(4), draw.randrange(2)
    offset, to = (draw.choice([0, 4096, draw.randrange(200), draw.randrange(20_000)]) for _ in range(2))
    length = draw.choice([1, 4096, draw.randrange(1, 200), draw.randrange(1, 20_000)])
    data = make_bytes(length)
    flags = draw.choice(FLAGS)
    flags |= os.O_TRUNC if flags and draw.random() < 0.15 else 0
    mode = draw.choice([0, KEEP_SIZE, KEEP_SIZE | PUNCH_HOLE, ZERO_RANGE, KEEP_SIZE | ZERO_RANGE])
    access = draw.choice([mmap.ACCESS_WRITE, mmap.ACCESS_WRITE, mmap.ACCESS_READ])
    steps = {
        "open": lambda side: side.reopen(slot, name, flags),
        "write": lambda side: os.write(side.fds[slot], data),
        "pwrite": lambda side: os.pwrite(side.fds[slot], data, offset),
        "read": lambda side: os.read(side.fds[slot], length),
        "pread": lambda side: os.pread(side.fds[slot], length, offset),
        "seek end": lambda side: os.lseek(side.fds[slot], 0, os.SEEK_END),
        "size": lambda side: (os.fstat(side.fds[slot]).st_size, os.stat(side.paths[name]).st_size),
        "ftruncate": lambda side: os.ftruncate(side.fds[slot], offset),
        "truncate": lambda side: os.truncate(side.paths[name], offset),
        "fallocate": lambda side: call("fallocate", side.fds[slot], mode, c_long(offset), c_long(length)),
        "copy": lambda side: os.copy_file_range(side.fds[slot], side.fds[other], length, offset, to),
        "fsync": lambda side: os.fsync(side.fds[slot]),
        "map": lambda side: side.map(slot, access),
        "load": lambda side: side.in_map(other, offset, lambda mapping, at, size: mapping[at:min(size, at + length)]),
        "store": lambda side: side.in_map(other, offset, store(data)),
        "msync": lambda side: side.in_map(other, offset, lambda mapping, *_: mapping.flush()),
        "contents": Side.contents,
    }
    what = draw.choice(list(steps))
    return f"{what} {slot=} {other=} {name=} {offset=} {to=} {length=} {flags=:o} {mode=} {access=}", steps[what]


def outcome(step, side):
    try:
        return step(side)
    except OSError as error:
        return errno.errorcode[error.errno]
    except (TypeError, ValueError) as error:
        return str(error)


def compare(folders, seed):
    draw = random.Random(seed)
    # Text and binary files are cached in different ways.
    alphabet = b"abcdefghijklmno\n" if seed % 2 else bytes(range(16))
    make_bytes = lambda length: draw.randbytes(length).translate(alphabet * 16)
    content = make_bytes(draw.choice([0, 100, 9000]))
    sides = [Side(os.path.join(folder, str(seed)), content) for folder in folders]
    story = []
    for what, step in [*(draw_step(draw, make_bytes) for _ in range(STEPS)), ("close", Side.close), ("end", Side.contents)]:
        story.append(what)
        expected, actual = (outcome(step, side) for side in sides)
        assert actual == expected, "\n".join([*story, f"seed {seed}: got {actual!r:.200}, expected {expected!r:.200}"])


plain, mounted, first, count = sys.argv[1:]
for number in range(int(first), int(first) + int(count)):
    compare([plain, mounted], number)
