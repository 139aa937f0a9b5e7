"""Takes a function that triton.jit has decorated."""

import functools
from collections.abc import Sequence
from typing import Any

import triton

from corun._borrow import KEPT_KERNELS, Code, Compiled, UnknownCode, borrow
from corun._core import Device
from corun._error import Error
from corun._variant import Variant, kept_variant, require_same_device

STREAM = "triton"
DEPENDS_ON_LAYOUTS = False
DEPENDS_ON_VALUES = True

_CODES = {
    **{f"{sign}{8 * size}": str(size) for sign in "iu" for size in (1, 2, 4, 8)},
    **{"i1": "1", "u1": "1", "fp32": "f", "f32": "f", "fp64": "d"},
}


def current_stream(device: int) -> Any:
    return triton.runtime.driver.active.get_current_stream(device)


def check(function: Any) -> None:
    if not isinstance(function, triton.JITFunction):
        raise Error(
            f"corun cannot launch Triton's {type(function).__name__}, which chooses or times at "
            "each launch; pass its `fn`, with the arguments that it chose",
            "invalid",
        )
    if any(one.kind == one.VAR_POSITIONAL for one in function.signature.parameters.values()):
        raise Error(f"cannot launch {function.__name__}: it takes *arguments", "invalid")


def specialize(
    device: Device,
    function: Any,
    values: Sequence[Any],
    places: Sequence[str],
    names: Sequence[str],
) -> Variant:
    name = function.__name__
    current = triton.runtime.driver.active.get_current_device()
    require_same_device(name, "Triton", current, device.info.id)
    if function.pre_run_hooks:
        raise Error(f"cannot launch {name}: it has hooks that run before each launch", "invalid")
    positional = len(values) - len(names)
    if positional > len(function.params):
        raise Error(f"{name} takes {len(function.params)} arguments, not {positional}", "invalid")
    named = dict(zip(names, values[positional:], strict=True))
    kernel = function.run(*values[:positional], grid=None, warmup=True, **named)
    kernel = kernel.result() if hasattr(kernel, "result") else kernel
    compiled = _compiled(device, kernel)
    keys = [*function.arg_names[:positional], *names]
    return kept_variant(
        compiled, values, places, names, lambda: _variant(compiled, function, values, places, keys)
    )


def _variant(
    compiled: Compiled, function: Any, values: Sequence[Any], places: Sequence[str], keys: list[str]
) -> Variant:
    kernel = compiled.owner
    defaults = {one.name: one.default for one in function.params if one.has_default}

    variant = Variant(
        compiled,
        function.__name__,
        values,
        # What is no parameter is an option for the compiler, such as num_warps.
        fixed={index for index, key in enumerate(keys) if key not in function.arg_names},
        threads=32 * kernel.metadata.num_warps,
        shared_bytes=kernel.metadata.shared,
        by_name=lambda given: (
            defaults
            | {
                key: value
                for key, value in zip(keys, given, strict=True)
                if key in function.arg_names
            }
        ),
    )
    for parameter in function.params:
        kind = kernel.src.signature[parameter.name]
        if parameter.name not in keys:
            _add_parts(variant, kind, parameter.default, None)
            continue
        index = keys.index(parameter.name)
        if kind == "constexpr":
            # Triton also makes a constant of None and of 1.
            if parameter.is_constexpr or type(values[index]) is not int:
                variant.fixed.add(index)
        elif places[index] == "device" and kind[0] == "*":
            variant.add("p", index)
        elif places[index] == "host":
            raise variant.refusal(index, "Triton takes no array that is on the host")
        elif isinstance(kind, str) and kind in _CODES:
            variant.add(_CODES[kind], index)
        else:
            _add_parts(variant, kind, values[index], index)
    # The last parameters point to scratch memory, of which this kernel needs none.
    for scratch in ("global_scratch_size", "profile_scratch_size"):
        if hasattr(kernel.metadata, scratch):
            variant.add_constant("8", 0)
    return variant


def _add_parts(variant: Variant, kind: Any, value: Any, index: int | None) -> None:
    if index is not None:
        variant.fixed.add(index)
    if isinstance(kind, tuple):
        for item_kind, item in zip(kind, value, strict=True):
            _add_parts(variant, item_kind, item, index)
    elif kind in _CODES:
        variant.add_constant(_CODES[kind], value)
    elif kind != "constexpr":
        reason = f"corun cannot pass a {type(value).__name__} as {kind} there"
        if index is None:
            raise Error(f"{variant.name}: a default argument: {reason}", "invalid")
        raise variant.refusal(index, reason)


@functools.lru_cache(KEPT_KERNELS)
def _compiled(device: Device, kernel: Any) -> Compiled:
    for field, usual, need in (
        ("num_ctas", 1, "clusters"),
        ("launch_cooperative_grid", False, "a cooperative launch"),
        ("launch_pdl", False, "a programmatic dependent launch"),
        ("global_scratch_size", 0, "scratch memory"),
        ("profile_scratch_size", 0, "memory for a profiler"),
        ("instrumentation_mode", "", "instrumentation"),
    ):
        if getattr(kernel.metadata, field, usual) != usual:
            raise Error(f"cannot launch {kernel.name}: it needs {need}", "invalid")
    kernel._init_handles()
    return borrow(device, kernel.name, kernel.function, kernel, lambda: _code_of(kernel))


def _code_of(kernel: Any) -> Code:
    metadata = kernel.metadata
    if triton.knobs.compilation.override or getattr(metadata, "ir_override", None):
        raise UnknownCode("its code may have been overridden")
    options = [getattr(metadata, "ptx_options", None) or ""]
    if not metadata.enable_fp_fusion:
        options.append("-fmad=false")
    if triton.knobs.nvidia.disable_ptxas_opt:
        options.append("-O0")
    return Code(kernel.asm["ptx"], kernel.asm["cubin"], " ".join(options))
