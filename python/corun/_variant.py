"""How to launch the code that a framework has compiled for some arguments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from corun._borrow import Compiled
from corun._error import Error


@dataclass
class Variant:
    """`parameters` has a code and the index of a value for each parameter of the compiled code.

    The codes are "p" for an array's address, "a" for an array as Numba passes it, "1", "2", "4" and
    "8" for that many low bytes of an integer, "?" for a bool, "f" and "d" for a float and a double,
    "v" for an object's bytes, and "s" for bytes that may hold pointers.
    """

    compiled: Compiled
    name: str
    values: Sequence[Any]
    parameters: list[tuple[str, int]] = field(default_factory=list)
    # These follow the launch's own values.
    extras: tuple[Any, ...] = ()
    # Another launch needs the same values at these indices to use this variant.
    fixed: set[int] = field(default_factory=set)
    # If the framework chooses the block, these are its threads and its shared memory.
    threads: int = 0
    shared_bytes: int = 0
    # This turns a launch's values into what a function for the grid takes.
    by_name: Callable[[Sequence[Any]], dict[str, Any]] | None = None

    def add(self, code: str, index: int) -> None:
        """Passes the value at that index, of this launch and of those that are alike."""
        if not is_plain(self.values[index]) and code not in "pas":
            self.fixed.add(index)
        self.parameters.append((code, index))

    def add_constant(self, code: str, value: Any, source: int | None = None) -> None:
        """Passes a value that was worked out here, from the launch's value at `source` if any."""
        if source is not None:
            self.fixed.add(source)
        self.parameters.append((code, len(self.values) + len(self.extras)))
        self.extras += (value,)

    def refusal(self, index: int, reason: str) -> Error:
        return Error(f"{self.name}: argument {index + 1}: {reason}", "invalid")


def is_plain(value: Any) -> bool:
    """Whether its type, and an integer's range, say all that a framework compiles for."""
    return type(value) in (int, float, bool) or (
        isinstance(value, np.generic) and value.dtype.kind in "biufc"
    )


def kept_variant(
    compiled: Compiled,
    values: Sequence[Any],
    places: Sequence[str],
    names: Sequence[str],
    make: Callable[[], Variant],
) -> Variant:
    """Spares later batches the call of `make`, if the values' types say all that it depends on."""
    key = (*names, *places, *map(type, values))
    variant: Variant | None = compiled.variants.get(key)
    if variant is None:
        variant = make()
        given = zip(values, places, strict=True)
        if all(place == "device" or value is None or is_plain(value) for value, place in given):
            variant.values = ()  # These would keep the arrays alive.
            compiled.variants[key] = variant
    return variant


def require_no_names(kernel: str, names: Sequence[str]) -> None:
    if names:
        raise TypeError(f"{kernel} takes no arguments by name, such as {names[0]}")


def require_same_device(kernel: str, framework: str, current: int, device_id: str) -> None:
    if device_id != f"cuda:{current}":
        raise Error(
            f"cannot launch {kernel}: {framework}'s current device is {current}, "
            f"but the queue is on {device_id}",
            "invalid",
        )
