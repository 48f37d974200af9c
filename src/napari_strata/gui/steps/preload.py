"""Loads torch's libraries without the GIL, which importing it would hold for a third of a second or more."""

import ctypes
import os
import sys
from importlib.util import find_spec
from pathlib import Path


def preload_torch() -> None:
    """For a worker. Where this does not work, the import does it all as usual."""
    if sys.platform == "linux" and "torch" not in sys.modules and (spec := find_spec("torch")) and spec.origin:
        dlopen, folder = ctypes.CDLL(None).dlopen, Path(spec.origin).with_name("lib")
        dlopen.restype = ctypes.c_void_p
        if dlopen(bytes(folder / "libtorch_global_deps.so"), os.RTLD_NOW | os.RTLD_GLOBAL):  # as torch itself begins
            dlopen(bytes(folder / "libtorch.so"), os.RTLD_NOW)
