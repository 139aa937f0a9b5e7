"""Takes a function that numba.cuda.jit has decorated."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import cuda

from corun._borrow import KEPT_KERNELS, Code, Compiled, UnknownCode, borrow
from corun._core import Device
from corun._error import Error
from corun._variant import Variant, require_no_names, require_same_device

STREAM = "legacy"
DEPENDS_ON_LAYOUTS = True
DEPENDS_ON_VALUES = False


def check(dispatcher: Any) -> None:
    if cuda.implementation != "NVIDIA" or not hasattr(dispatcher, "_launch_config_sensitive"):
        raise Error("corun takes the Numba kernels of numba-cuda 0.30 or later", "invalid")


def specialize(
    device: Device,
    dispatcher: Any,
    values: Sequence[Any],
    places: Sequence[str],
    names: Sequence[str],
) -> Variant:
    name = dispatcher.__name__
    require_no_names(name, names)
    require_same_device(name, "Numba", int(cuda.get_current_device().id), device.info.id)
    kernel = _overload_for(dispatcher, values)
    for is_so, reason in (
        (kernel.debug, "with debug=True, Numba waits for each launch to raise its exceptions"),
        (kernel.cooperative, "it needs a cooperative launch"),
        (kernel.extensions, "it has extensions that prepare its arguments"),
        (kernel.launch_config_sensitive, "it is compiled anew for each shape"),
    ):
        if is_so:
            raise Error(f"cannot launch {name}: {reason}", "invalid")
    kinds = kernel.argument_types
    if len(values) != len(kinds):
        raise Error(f"{name} takes {len(kinds)} arguments, not {len(values)}", "invalid")

    variant = Variant(_compiled(device, kernel, name), name, values)
    for index, (kind, place) in enumerate(zip(kinds, places, strict=True)):
        if isinstance(kind, cuda.types.Array):
            if not place:
                raise variant.refusal(
                    index, f"expected an array, not {type(values[index]).__name__}"
                )
            variant.add("a", index)
        elif code := _code_for(kind):
            variant.add(code, index)
        else:
            _add_parts(variant, kind, values[index], index)
    return variant


def _overload_for(dispatcher: Any, values: Sequence[Any]) -> Any:
    """Chooses, and if need be compiles, as the dispatcher's own `call` does."""
    from numba.cuda.cext._dispatcher import Dispatcher

    if dispatcher.specialized:
        return next(iter(dispatcher.overloads.values()))
    return Dispatcher._cuda_call(dispatcher, *values)


def _code_for(kind: Any) -> str | None:
    types = cuda.types
    if isinstance(kind, types.Integer):
        return str(kind.bitwidth // 8)
    return {types.float32: "f", types.float64: "d", types.boolean: "?"}.get(kind)


def _add_parts(variant: Variant, kind: Any, value: Any, index: int) -> None:
    types = cuda.types
    if code := _code_for(kind):
        variant.add_constant(code, value, index)
    elif kind == types.float16:
        variant.add_constant("v", np.float16(value), index)
    elif isinstance(kind, types.Complex):
        for part in (value.real, value.imag):
            _add_parts(variant, kind.underlying_float, part, index)
    elif isinstance(kind, types.CPointer):
        variant.add_constant("s", np.uint64(value), index)
    elif isinstance(kind, types.NPDatetime | types.NPTimedelta):
        variant.add_constant("v", value, index)
    elif isinstance(kind, types.EnumMember):
        _add_parts(variant, kind.dtype, value.value, index)
    elif isinstance(kind, types.BaseTuple):
        for item_kind, item in zip(kind, value, strict=True):
            _add_parts(variant, item_kind, item, index)
    else:
        raise variant.refusal(index, f"corun cannot pass a {kind} there")


@functools.lru_cache(KEPT_KERNELS)
def _compiled(device: Device, kernel: Any, name: str) -> Compiled:
    from cuda.bindings import driver

    kernel.bind()
    loaded = kernel.library.get_cufunc()
    status, function = driver.cuKernelGetFunction(loaded.handle)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise Error(f"cannot find the CUDA function of {name}: {status.name}", "driver")
    return borrow(device, name, int(function), kernel, lambda: _code_of(kernel.library))


def _code_of(library: Any) -> Code:
    from numba.cuda.cudadrv.driver import _Linker

    if library.referenced_objects:
        raise UnknownCode("it uses arrays that are not among its arguments")
    if library._linking_files:
        raise UnknownCode("it is linked with other files")
    cubin = bytes(library.get_cubin().code)
    # Numba may have read the machine code from its cache, and the linker may have changed since.
    capability = library._ensure_cc(None)
    linker = _Linker(max_registers=library._max_registers, cc=capability, lto=library._lto)
    library._link_all(linker, capability)
    if bytes(linker.complete().code) != cubin:
        raise UnknownCode("linking it again gives other machine code")
    modules = [library.get_lto_ptx()] if library._lto else library.get_asm_strs()
    if len(modules) != 1:
        raise UnknownCode("it is made of several PTX modules")
    limit = library._max_registers
    return Code(modules[0].rstrip("\0"), cubin, f"-maxrregcount={limit}" if limit else "")
