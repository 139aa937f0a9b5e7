"""Finds the module that takes the kernels of a framework.

Each such module has `specialize(device, kernel, values, places, names)`, which returns a Variant.
A value's place is "device" or "host" for an array, and otherwise empty. `names` are those of the
last values.

The Variant is used again for launches of the same list or batch whose values have the same types,
ranges of integers, element types and places. With DEPENDS_ON_LAYOUTS, arrays must also agree in
their dimensions and order. With DEPENDS_ON_VALUES, integers must agree in being 1, and integers and
addresses in being multiples of 16.

STREAM says where the framework itself launches: on the current stream of "cupy" or "triton", or on
the "legacy" default stream.
"""

import functools
import importlib
from types import ModuleType

_ADAPTERS = {
    ("cupy", "RawKernel"): "_cupy",
    ("numba", "CUDADispatcher"): "_numba",
    ("triton", "KernelInterface"): "_triton",
}


@functools.lru_cache(16)
def _adapter_for_type(kind: type) -> ModuleType:
    for base in kind.__mro__:
        if name := _ADAPTERS.get((base.__module__.partition(".")[0], base.__name__)):
            return importlib.import_module(f"corun.{name}")
    raise TypeError(f"expected a kernel of corun, CuPy, Numba or Triton, not {kind.__name__}")


def adapter_for(kernel: object) -> ModuleType:
    kind: type = type(kernel)
    adapter = _adapter_for_type(kind)
    if hasattr(adapter, "check"):
        adapter.check(kernel)
    return adapter
