"""Works on the tree until told to stop, and notes outside it what was acknowledged.

Usage: crash-load.py ROOT NAME NOTES. It goes by absolute paths, so it carries on when the tree is mounted again.
"""
import ctypes
import os
import sys
import time

root, name, notes = sys.argv[1:]
# An unlink counts as the start of a save by the program's name.
PR_SET_NAME = 15
ctypes.CDLL(None).prctl(PR_SET_NAME, b"install")
acknowledged = os.open(f"{notes}/{name}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def write(path, flags, pieces):
    fd = os.open(f"{root}/{path}", os.O_WRONLY | os.O_CREAT | flags)
    try:
        for piece in pieces:
            os.write(fd, piece.encode())
    finally:
        os.close(fd)


def append(n):
    write("log", os.O_APPEND, [f"{name} {n}\n"])


def in_place(n):
    write(f"{name}/in-place", os.O_TRUNC, [f"{n}\n" * 100] * 5)


def renamed(n):
    write(f"{name}/renamed.tmp", os.O_TRUNC, [f"{n}\n" * 100] * 5)
    os.rename(f"{root}/{name}/renamed.tmp", f"{root}/{name}/renamed")


def unlinked_first(n):
    os.unlink(f"{root}/{name}/unlinked-first")
    write(f"{name}/unlinked-first", os.O_EXCL, [f"{n}\n" * 100] * 5)


def set_aside(n):
    """As vim does."""
    os.rename(f"{root}/{name}/set-aside", f"{root}/{name}/set-aside~")
    write(f"{name}/set-aside", os.O_TRUNC, [f"{n}\n" * 100] * 5)
    os.unlink(f"{root}/{name}/set-aside~")


def forbidden(n):
    write("forbidden", os.O_APPEND, [f"{name} got through\n"])


n = 0
while not os.path.exists(f"{notes}/stop"):
    n += 1
    for step in (append, in_place, renamed, unlinked_first, set_aside, forbidden):
        try:
            step(n)
            os.write(acknowledged, f"{step.__name__} {n}\n".encode())
        except PermissionError:
            pass
        except OSError:
            time.sleep(0.002)
    while os.path.exists(f"{notes}/pause"):
        open(f"{notes}/{name}.paused", "w").close()
        try:
            forbidden(n)
        except OSError:
            time.sleep(0.0005)
