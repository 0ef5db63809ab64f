"""Making a process's disk seem full or read-only. Both need a POSIX system."""

import ctypes
import os

_CAPABILITY_VERSION = 0x20080522


def limit_file_size(size: int) -> None:
    """A write past the limit fails part-way, as on a full disk."""
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def obey_permissions() -> None:
    """Linux lets root write anywhere, until the process gives up its capabilities."""
    header, none = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    if os.geteuid() == 0 and ctypes.CDLL(None).capset(header, none):
        raise OSError("capset failed")
