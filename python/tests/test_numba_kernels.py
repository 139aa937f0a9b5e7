"""Numba's kernels give through corun what they give through Numba."""

import numpy as np
import pytest
from conftest import CudaArray, OnlyDlpack

import corun
from corun import blocks, in_, out

pytest.importorskip("numba_cuda")
from numba import cuda as numba  # noqa: E402

pytestmark = [
    pytest.mark.filterwarnings("error:corun does not batch"),
    pytest.mark.filterwarnings("ignore:Grid size"),
]


def scale(x, y, k):
    column, row = numba.grid(2)
    if row < y.shape[0] and column < y.shape[1]:
        y[row, column] = x[row, column] * k + x.size


def show(to, a, b, c, d, e):
    to[0] = a
    to[1] = b
    to[2] = c
    to[3] = d.imag
    to[4] = e[1]


@pytest.mark.parametrize("lto", [True, False])
@pytest.mark.parametrize("declare", [True, False])
def test_a_loop_over_tiles_is_batched(cuda, lto, declare):
    kernel = numba.jit(lto=lto)(scale)
    host = np.random.default_rng(1).random((16, 8), np.float32)
    x, ours, theirs = (numba.to_device(host) for _ in range(3))
    with corun.Queue(cuda, "batch") as queue, queue.batch():
        for row in range(0, 16, 2):
            part = np.s_[row : row + 2, 1:7]
            kernel[1, (8, 2)](x[part], theirs[part], 0.1 * row)
            arrays = (in_(x[part]), out(ours[part])) if declare else (x[part], ours[part])
            queue.launch(kernel, blocks(1, (8, 2)), *arrays, 0.1 * row)
    assert ours.copy_to_host().tobytes() == theirs.copy_to_host().tobytes() != host.tobytes()
    assert queue.stats().device_launches == 1


def test_each_launch_gets_the_code_for_its_types_and_layouts(cuda):
    kernel = numba.jit(scale)
    host = np.arange(12).reshape(3, 4)
    cases = [(host, 3), (host, 0.5), (np.asfortranarray(host), 3), (host.astype(np.int8), 3)]
    results = [np.zeros((3, 4)) for _ in cases]
    with corun.Queue(cuda) as queue, queue.batch():
        for (x, k), y in zip(cases, results, strict=True):
            queue.launch(kernel, blocks(1, (4, 3)), numba.to_device(x), y, k)
    assert [y.tolist() for y in results] == [(x * k + 12).tolist() for x, k in cases]


@pytest.mark.parametrize("signature", [None, "(f8[:], i2, f4, b1, c8, UniTuple(i8, 2))"])
def test_scalars_arrive_as_numba_passes_them(cuda, signature):
    kernel = numba.jit(signature)(show) if signature else numba.jit(show)
    cases = [(2**40 - 3, 0.1, True, 1 + 0.3j, (1, 2)), (5, 0.2, False, 2j, (3, 4))]
    ours, theirs = (numba.to_device(np.zeros((2, 5))) for _ in range(2))
    with corun.Queue(cuda) as queue, queue.batch():
        for i, arguments in enumerate(cases):
            kernel[1, 1](theirs[i], *arguments)
            queue.launch(kernel, blocks(1, 1), ours[i], *arguments)
    assert ours.copy_to_host().tolist() == theirs.copy_to_host().tolist()
    assert ours.copy_to_host()[1, 3:].tolist() == [2, 4]


def test_a_kernel_that_uses_a_global_array_is_not_batched(cuda):
    total = numba.to_device(np.zeros(1))

    @numba.jit
    def count(x):
        total[0] += 1
        x[0] = total[0]

    x = numba.to_device(np.zeros((4, 1)))
    with corun.Queue(cuda, "batch") as queue, pytest.warns(match="not among its arguments"):
        queue.submit((count, blocks(1, 1), out(x[i])) for i in range(4))
    assert x.copy_to_host().ravel().tolist() == [1, 2, 3, 4]


def test_a_debug_kernel_is_refused(cuda):
    @numba.jit(debug=True, opt=False)
    def put(x):
        x[0] = 1

    with pytest.raises(corun.Error, match="debug=True"):
        corun.Queue(cuda).launch(put, blocks(1, 1), numba.to_device(np.zeros(1)))


def test_arrays_that_offer_only_dlpack_get_the_code_for_their_types(cuda):
    kernel = numba.jit(scale)
    cases = [np.arange(12, dtype=dtype).reshape(3, 4) for dtype in (np.float32, np.int32)]
    results = [np.zeros((3, 4)) for _ in cases]
    with corun.Queue(cuda) as queue, queue.batch():
        for x, y in zip(cases, results, strict=True):
            queue.launch(kernel, blocks(1, (4, 3)), in_(OnlyDlpack(x)), y, 3)
    assert [y.tolist() for y in results] == [(x * 3 + 12).tolist() for x in cases]


def test_a_kernel_that_is_given_only_an_address_is_not_held(cuda):
    @numba.jit(numba.types.void(numba.types.CPointer(numba.types.int32)))
    def put(to):
        to[0] = 7

    x = CudaArray(np.zeros(1, np.int32))
    with corun.Queue(cuda) as queue:
        queue.launch(put, blocks(1, 1), x.address)
        assert x.get()[0] == 7


@pytest.mark.parametrize("lto", [True, False])
def test_a_batch_reads_an_array_that_was_compiled_into_the_kernel(cuda, lto):
    table = np.arange(8, dtype=np.float32) ** 2

    @numba.jit(lto=lto)
    def look_up(x):
        x[numba.threadIdx.x] = table[numba.threadIdx.x]

    x = numba.to_device(np.zeros((4, 8), np.float32))
    with corun.Queue(cuda, "batch") as queue:
        queue.submit((look_up, blocks(1, 8), out(x[i])) for i in range(4))
    assert (x.copy_to_host() == table).all()


def test_each_launch_of_a_batch_reads_a_borrowed_array_anew(cuda, streams):
    host = np.arange(8, dtype=np.float32).reshape(2, 4)
    arrays = [CudaArray(host, streams[0]) for _ in range(3)]
    x, y, other = (numba.as_cuda_array(array) for array in arrays)
    kernel = numba.jit(scale)
    with corun.Queue(cuda) as queue:
        with queue.batch():
            queue.launch(kernel, blocks(1, (4, 2)), in_(x), out(y), 2.0)
            y.gpu_data = other.gpu_data
            queue.launch(kernel, blocks(1, (4, 2)), in_(x), out(y), 3.0)
        assert np.array_equal(arrays[1].get(), host * 2 + 8)
        assert np.array_equal(arrays[2].get(), host * 3 + 8)
        y.stream = numba.external_stream(streams[1])
        with pytest.raises(corun.Error, match="different streams"):
            queue.launch(kernel, blocks(1, (4, 2)), in_(x), out(y), 2.0)
