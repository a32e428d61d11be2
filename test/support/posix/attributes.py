"""Modes, owners, times, extended attributes and the disk's own figures."""
import os
import stat
import struct
import subprocess
import tempfile
import time

from checks import fails, same, write


def mode_of(path):
    return stat.S_IMODE(os.lstat(path).st_mode)


def times_of(path):
    status = os.lstat(path)
    return status.st_atime_ns, status.st_mtime_ns


def scenario_the_callers_umask_decides_new_modes():
    for mask in [0, 0o027]:
        os.umask(mask)
        write(f"file{mask}")
        os.mkdir(f"folder{mask}")
        os.mkfifo(f"pipe{mask}")
        same([mode_of(f"{kind}{mask}") for kind in ["file", "folder", "pipe"]], [m & ~mask for m in [0o666, 0o777, 0o666]])


def scenario_a_default_access_list_takes_the_place_of_the_umask():
    # The kernel's format: a version, then the owner's, the group's and others' rights.
    rights = [(0x01, 0o7), (0x04, 0o7), (0x20, 0o0)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", tag, bits, -1) for tag, bits in rights)
    os.setxattr(".", "system.posix_acl_default", acl)
    for mask in [0, 0o077]:
        os.umask(mask)
        write(f"file{mask}")
        os.mkdir(f"folder{mask}")
        os.mkfifo(f"pipe{mask}")
        same([mode_of(f"{kind}{mask}") for kind in ["file", "folder", "pipe"]], [0o660, 0o770, 0o660])


def scenario_chmod_and_chown():
    write("f")
    for mode in [0, 0o444, 0o1777, 0o4755]:
        os.chmod("f", mode)
        same(mode_of("f"), mode)
    os.chown("f", os.getuid(), os.getgid())
    same((os.stat("f").st_uid, os.stat("f").st_gid, mode_of("f")), (os.getuid(), os.getgid(), 0o755))


def scenario_nanosecond_times():
    write("file")
    os.mkdir("folder")
    os.symlink("missing", "link")
    for times in [(1_700_000_000_123_456_789, 1_600_000_000_999_999_999), (0, 1), (-1_000_000_001, 2**32 * 10**9 + 1)]:
        for path in ["file", "folder", "link"]:
            os.utime(path, ns=times, follow_symlinks=False)
            same(times_of(path), times)


def scenario_one_time_is_set_and_the_other_left():
    write("f")
    os.utime("f", ns=(11, 22))
    subprocess.run(["touch", "-a", "f"], check=True)
    accessed, modified = times_of("f")
    same((abs(accessed / 1e9 - time.time()) < 3600, modified), (True, 22))


def scenario_a_time_set_before_close_stays():
    for _ in ["a new file", "a rewritten one"]:
        fd = os.open("f", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.write(fd, b"as cp -p does")
        os.utime(fd, ns=(11, 22))
        os.close(fd)
        same(times_of("f"), (11, 22))


def scenario_changes_move_the_modification_time():
    os.mkdir("d")
    for watched, action, *args in [
        ("d", write, "d/f"),
        ("d/f", write, "d/f", b"saved"),
        ("d/f", write, "d/f", b"appended", "ab"),
        ("d/f", os.truncate, "d/f", 1),
        ("d", os.rename, "d/f", "d/g"),
        ("d", os.unlink, "d/g"),
    ]:
        os.utime(watched, (1, 1))
        action(*args)
        assert os.stat(watched).st_mtime > 1, (action, args)


def scenario_extended_attributes():
    write("file")
    os.mkdir("folder")
    for path in ["file", "folder"]:
        with fails("ENODATA"):
            os.getxattr(path, "user.a")
        with fails("ENODATA"):
            os.setxattr(path, "user.a", b"", os.XATTR_REPLACE)
        values = {"user.a": bytes(range(256)) * 4, "user.empty": b"", "user.\udcff": b"raw name"}
        for name, value in values.items():
            os.setxattr(path, name, value, os.XATTR_CREATE)
        with fails("EEXIST"):
            os.setxattr(path, "user.a", b"", os.XATTR_CREATE)
        os.rename(path, "moved")
        same({name: os.getxattr("moved", name) for name in os.listxattr("moved") if name.startswith("user.")}, values)
        os.removexattr("moved", "user.a")
        with fails("ENODATA"):
            os.removexattr("moved", "user.a")
        os.rename("moved", path)


def scenario_statfs():
    here, disk = os.statvfs("."), os.statvfs(tempfile.gettempdir())
    same((here.f_blocks * here.f_frsize, here.f_namemax), (disk.f_blocks * disk.f_frsize, disk.f_namemax))
    assert 0 < here.f_bavail <= here.f_bfree <= here.f_blocks
