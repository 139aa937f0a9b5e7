"""Borrows a CUDA function that a framework has loaded, together with the code it was made from."""

import re
import struct
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from corun._core import Device, Kernel

# This many compiled kernels of each framework stay borrowed, with their batched forms.
KEPT_KERNELS = 4096


class UnknownCode(Exception):
    """Says why corun cannot be sure of the PTX from which a function was made."""


class Code(NamedTuple):
    ptx: str
    cubin: bytes | None  # This is None if the driver compiled the PTX.
    ptxas_options: str = ""


class Compiled(NamedTuple):
    kernel: Kernel
    owner: Any  # This keeps the function's module loaded.
    variants: dict[object, Any]  # `kept_variant` fills this.


def borrow(
    device: Device, name: str, function: int, owner: Any, find_code: Callable[[], Code]
) -> Compiled:
    """Unbatched launches run the framework's own function, and batches use its variables."""
    try:
        image = _fatbin(find_code())
    except UnknownCode as reason:
        warnings.warn(
            f"corun does not batch {name}, and runs its launches one by one, because {reason}",
            RuntimeWarning,
            stacklevel=2,
        )
        image = b""
    return Compiled(device._borrow(function, image, name), owner, {})


def _fatbin(code: Code) -> bytes:
    """Packs the code as nvcc would, so that corun judges it as it does that of a program."""
    target = re.search(r"^\s*\.target\s+sm_(\d+)([af]?)", code.ptx, re.MULTILINE)
    if target is None:
        raise UnknownCode("its PTX names no target")
    architecture = int(target[1])
    flags = {"": 0, "a": 0x100000, "f": 0x200000}[target[2]]

    def image(kind: int, payload: bytes, options: bytes = b"") -> bytes:
        fields = struct.Struct("<HHIQIIHHIIIQQQ")
        tail = struct.pack("<II", fields.size + 8, len(options)) + options
        sizes = (fields.size + len(tail), len(payload), 0, fields.size)
        return (
            fields.pack(kind, 0x101, *sizes, 0, 0, architecture, 0, 0, flags, 0, 0) + tail + payload
        )

    images = image(1, code.ptx.encode() + b"\0", code.ptxas_options.encode())
    if code.cubin is not None:
        images += image(2, code.cubin)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(images)) + images
