"""Takes a cupy.RawKernel, which is also what RawModule.get_function returns."""

import ctypes
import functools
import os
import re
from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np

from corun._borrow import KEPT_KERNELS, Code, Compiled, UnknownCode, borrow
from corun._core import Device
from corun._error import Error
from corun._variant import Variant, kept_variant, require_no_names, require_same_device

STREAM = "cupy"
DEPENDS_ON_LAYOUTS = False
DEPENDS_ON_VALUES = False

# All that these options do shows in the PTX.
_PLAIN_OPTION = re.compile(
    r"-[DU]\S+|--?(std|ftz|prec-div|prec-sqrt|define-macro|undefine-macro)=\S+"
    r"|--?(use_fast_math|restrict|lineinfo|generate-line-info|w|disable-warnings)"
)
_PTXAS_OPTION = re.compile(r"--?(fmad|maxrregcount)=\w+")


def specialize(
    device: Device, kernel: Any, values: Sequence[Any], places: Sequence[str], names: Sequence[str]
) -> Variant:
    require_no_names(kernel.name, names)
    require_same_device(kernel.name, "CuPy", cupy.cuda.runtime.getDevice(), device.info.id)
    if kernel.enable_cooperative_groups:
        raise Error(f"cannot launch {kernel.name}: it asks for a cooperative launch", "invalid")
    compiled, sizes = _compiled(device, _Loaded(kernel))
    if len(values) != len(sizes):
        raise Error(f"{kernel.name} takes {len(sizes)} arguments, not {len(values)}", "invalid")
    return kept_variant(
        compiled,
        values,
        places,
        names,
        lambda: _variant(compiled, kernel.name, values, places, sizes),
    )


def _variant(
    compiled: Compiled, name: str, values: Sequence[Any], places: Sequence[str], sizes: list[int]
) -> Variant:
    variant = Variant(compiled, name, values)
    for index, (value, place, size) in enumerate(zip(values, places, sizes, strict=True)):
        if place == "device":
            variant.add("p", index)
        elif value is None:
            variant.add_constant("8", 0)
        elif isinstance(value, bool | np.bool_):
            variant.add("?", index)
        elif isinstance(value, int | np.integer):
            # CuPy makes an int 64 bits wide, and the driver reads as many bytes as it needs.
            variant.add(str(min(size, getattr(value, "itemsize", 8))), index)
        elif isinstance(value, float):
            variant.add("d", index)
        elif isinstance(value, complex) and not isinstance(value, np.generic):
            variant.add_constant("v", np.complex128(value), index)
        elif isinstance(value, np.generic):
            variant.add("s" if isinstance(value, np.void) else "v", index)
        elif isinstance(value, np.ndarray) and value.size == 1:
            variant.add("s", index)
        elif isinstance(value, _HANDLES):
            variant.add_constant("s", np.uint64(value.ptr), index)
        else:
            raise variant.refusal(index, f"CuPy does not pass a {type(value).__name__} to a kernel")
    return variant


_HANDLES = (
    cupy.cuda.MemoryPointer,
    cupy.cuda.texture.TextureObject,
    cupy.cuda.texture.SurfaceObject,
)


class _Loaded:
    """Compares kernels by their loaded function, since get_function makes a new one each time."""

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel
        self.function = kernel.kernel

    def __hash__(self) -> int:
        return hash(self.function.ptr)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Loaded) and self.function.ptr == other.function.ptr


@functools.lru_cache(KEPT_KERNELS)
def _compiled(device: Device, loaded: _Loaded) -> tuple[Compiled, list[int]]:
    kernel, function = loaded.kernel, loaded.function
    compiled = borrow(device, kernel.name, function.ptr, function, lambda: _code_of(kernel))
    return compiled, _parameter_sizes(function.ptr)


def _parameter_sizes(function: int) -> list[int]:
    ask = ctypes.CDLL("libcuda.so.1").cuFuncGetParamInfo
    offset, size = ctypes.c_size_t(), ctypes.c_size_t()
    results = ctypes.byref(offset), ctypes.byref(size)
    sizes: list[int] = []
    while ask(ctypes.c_void_p(function), ctypes.c_size_t(len(sizes)), *results) == 0:
        sizes.append(size.value)
    return sizes


def _code_of(kernel: Any) -> Code:
    """CuPy keeps neither PTX nor machine code, so this repeats its compilation."""
    state = kernel.__getstate__()
    if not cupy.__version__.startswith("14."):
        raise UnknownCode(f"corun knows how CuPy 14 compiles, but this is {cupy.__version__}")
    if state["code"] is None:
        raise UnknownCode("it was loaded from a file, which may have changed; use Device.load_ptx")
    for option in ("translate_cucomplex", "jitify"):
        if state[option]:
            raise UnknownCode(f"it was compiled with {option}")
    if "-DCUPY_USE_JITIFY" in state["options"]:
        raise UnknownCode("it was compiled with jitify")
    if state["backend"] != "nvrtc":
        raise UnknownCode(f"it was compiled by {state['backend']}")
    if os.environ.get("CUPY_CUDA_COMPILE_WITH_DEBUG", "0") not in ("", "0"):
        raise UnknownCode("CUPY_CUDA_COMPILE_WITH_DEBUG is set")
    for option in state["options"]:
        if not (_PLAIN_OPTION.fullmatch(option) or _PTXAS_OPTION.fullmatch(option)):
            raise UnknownCode(f"it was compiled with the option {option}")
    _require_repeatable("\n".join((state["code"], *state["options"])))
    return _compile(state["code"], state["options"], state["name_expressions"])


def _require_repeatable(source: str) -> None:
    """CuPy's cache on disk does not notice a change of anything but the text and the options."""
    source = re.sub(r"\\\r?\n", "", source)
    if macro := re.search(r"__(DATE|TIME|TIMESTAMP)__|__has_include", source):
        raise UnknownCode(f"it uses {macro[0]}")
    for line in re.findall(r"(?:#|%:)(?:\s|/\*(?s:.*?)\*/)*include(.*)", source):
        # With no -I, such a name can only be a header of CuPy or of the toolkit.
        if not re.match(r"\s*<\w[\w/-]*(\.\w+)?>", line):
            raise UnknownCode(f"it includes {line.strip()}, which may have changed since")


@functools.lru_cache(16)
def _compile(source: str, given: tuple[str, ...], expressions: tuple[str, ...] | None) -> Code:
    from cupy._core.core import assemble_cupy_compiler_options
    from cupy.cuda import compiler
    from cupy_backends.cuda.libs import nvrtc

    target, method = compiler._get_arch_for_options_for_nvrtc()
    options = assemble_cupy_compiler_options(given)
    options += ("-ftz=true", target, "--device-as-default-execution-space")
    program = compiler._NVRTCProgram(source, "kern.cu", name_expressions=expressions, method=method)
    binary, _ = program.compile(options)
    ptx = nvrtc.getPTX(program.ptr).decode().rstrip("\0")
    ptxas_options = " ".join(option for option in given if _PTXAS_OPTION.fullmatch(option))
    return Code(ptx, binary if method == "cubin" else None, ptxas_options)
