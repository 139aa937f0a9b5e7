"""CuPy's and PyTorch's arrays, in place and on their current streams."""

import gc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import OnlyDlpack

import corun

SPIN = 'extern "C" __global__ void spin() { for (auto t = clock64(); clock64() - t < 1e8;) {} }'


class OnlyInterface:
    def __init__(self, array):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__


@pytest.fixture(params=["cupy", "torch", "interface", "dlpack"])
def library(request, device):
    if not device.info.id.startswith("cuda"):
        pytest.skip("it needs a CUDA device")
    if request.param == "torch":
        torch = pytest.importorskip("torch")
        return SimpleNamespace(
            zeros=lambda n: torch.zeros(n, dtype=torch.int32, device="cuda"),
            side_stream=lambda: torch.cuda.stream(torch.cuda.Stream()),
            stall=lambda: torch.cuda._sleep(100_000_000),
            show=lambda array: array,
        )
    cupy = pytest.importorskip("cupy")
    spin = cupy.RawKernel(SPIN, "spin")
    # DLPack names no stream, so the legacy one stands in, and only blocking streams wait for it.
    return SimpleNamespace(
        zeros=lambda n: cupy.zeros(n, cupy.int32),
        side_stream=lambda: cupy.cuda.Stream(non_blocking=request.param != "dlpack"),
        stall=lambda: spin((1,), (1,), ()),
        show={"cupy": lambda a: a, "interface": OnlyInterface, "dlpack": OnlyDlpack}[request.param],
    )


def test_work_takes_its_place_in_the_current_stream(queue, kernel, library):
    advance = kernel("advance")
    with library.side_stream():
        x = library.zeros(4096)
        # The first round loads the kernels, which waits for the device.
        for _ in range(2):
            library.stall()
            x *= 0
            x += 1
            parts = [library.show(x[i : i + 64]) for i in range(0, 4096, 64)]
            launches = [(advance, corun.blocks(1, 64), corun.inout(part), 2) for part in parts]
            queue.submit(launches)
            x += 1
            queue.run(queue.record(launches))
            x += 1
            assert set(x.tolist()) == {(1 * 31 + 2 + 1) * 31 + 2 + 1}


def test_an_array_lives_until_its_work_is_done(queue, kernel, library):
    x = library.zeros(64)
    alive = weakref.ref(x)
    queue.launch(kernel("advance"), corun.items(64), corun.inout(library.show(x)), 2)
    del x
    gc.collect()
    assert alive() is not None
    queue.finish()
    assert alive() is None


def test_copies_and_strides(queue, library):
    x = library.zeros(8)
    host = np.zeros(8, np.int32)
    queue.copy(library.show(x), np.arange(8, dtype=np.int32))
    queue.copy(host, library.show(x))
    queue.finish()
    assert x.tolist() == host.tolist() == list(range(8))
    with pytest.raises(corun.Error, match="not contiguous"):
        queue.copy(host[:4], library.show(x[::2]))


def test_cupy_arrays_of_one_type_after_another(queue, device):
    if not device.info.id.startswith("cuda"):
        pytest.skip("it needs a CUDA device")
    cupy = pytest.importorskip("cupy")

    class Derived(cupy.ndarray):
        @property
        def size(self):
            return super().size

    for dtype in ("int8", "float64", "int16"):
        for kind in (cupy.ndarray, Derived):
            x = cupy.arange(15, dtype=dtype).reshape(3, 5)[1:].view(type=kind)
            host = np.zeros(10, dtype)
            queue.copy(host, x)
            queue.finish()
            assert host.tolist() == list(range(5, 15))
