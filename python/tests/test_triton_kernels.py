"""Triton's kernels give through corun what they give through Triton."""

import numpy as np
import pytest
from conftest import CudaArray

import corun
from corun import in_, out

triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")
pytestmark = pytest.mark.filterwarnings("error:corun does not batch")


@triton.jit
def scale(x, y, k, n, bias=2, WIDTH: tl.constexpr = 128):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(y + at, tl.load(x + at, mask=at < n) * k + bias, mask=at < n)


def arrays():
    host = np.random.default_rng(1).random((12, 256), np.float32)
    return CudaArray(host), CudaArray(0 * host), CudaArray(0 * host)


@pytest.mark.parametrize("declare", [True, False])
def test_a_loop_is_batched(cuda, declare):
    x, ours, theirs = arrays()
    with corun.Queue(cuda, "batch") as queue, queue.batch():
        for i in range(12):
            scale[(4,)](x[i], theirs[i], 0.1 * i, 200 + 2 * i + 1, WIDTH=64, num_warps=2)
            given = (in_(x[i]), out(ours[i])) if declare else (x[i], ours[i])
            queue.launch(scale, (4,), *given, 0.1 * i, 200 + 2 * i + 1, WIDTH=64, num_warps=2)
    assert ours.get().tobytes() == theirs.get().tobytes()
    assert ours.get()[:, :200].all()
    assert queue.stats().device_launches == 1


def test_each_launch_gets_the_code_that_triton_would_choose(cuda):
    x, ours, theirs = arrays()

    def grid(named):
        return (triton.cdiv(named["n"], named["WIDTH"]),)

    # Triton compiles the first for aligned arrays and a multiple of 16, and the third for n = 1.
    cases = [
        (0, 240, {"num_warps": 1}),
        (1, 240, {"num_warps": 1}),
        (0, 1, {"num_warps": 1}),
        (0, 239, {"num_warps": 1}),
        (0, 240, {"num_warps": 2}),
        (0, 240, {"WIDTH": 32, "bias": 5}),
        (0, 240, {"WIDTH": 256, "bias": 7}),
    ]
    launches = []
    for i, (first, n, named) in enumerate(cases):
        scale[grid](x[i, first:], theirs[i, first:], 0.3, n, **named)
        launches.append((scale, grid, x[i, first:], ours[i, first:], 0.3, n, named))
    with corun.Queue(cuda) as queue:
        queue.submit(launches)
    assert ours.get().tobytes() == theirs.get().tobytes()
    assert np.count_nonzero(ours.get(), axis=1)[:7].tolist() == [n for _, n, _ in cases]


def test_what_corun_cannot_launch_is_refused(cuda):
    x, y, _ = arrays()
    queue = corun.Queue(cuda)
    with pytest.raises(TypeError, match="pass only its grid"):
        queue.launch(scale, corun.blocks(1, 128), x, y, 1.0, 8)
    with pytest.raises(corun.Error, match="a cooperative launch"):
        queue.launch(scale, (1,), x, y, 1.0, 8, launch_cooperative_grid=True)
    with pytest.raises(corun.Error, match="Autotuner"):
        queue.launch(triton.autotune([triton.Config({})], [])(scale), (1,), x, y, 1.0, 8)


@triton.jit
def put(address):
    tl.store(address.to(tl.int64).to(tl.pointer_type(tl.int32)), 7)


def test_a_kernel_that_is_given_only_an_address_is_not_held(cuda):
    x = CudaArray(np.zeros(1, np.int32))
    with corun.Queue(cuda) as queue:
        queue.launch(put, (1,), x.address)
        assert x.get()[0] == 7


@pytest.mark.parametrize("warm", [False, True])
def test_a_loop_inside_torch_cuda_graph(cuda, warm):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("it needs PyTorch on a CUDA device")
    x = torch.rand((12, 128), device="cuda")
    ours, theirs = torch.zeros_like(x), torch.zeros_like(x)
    queue, graph = corun.Queue(cuda), torch.cuda.CUDAGraph()
    # Each case has a kernel of its own, which corun has not seen before.
    options = {"num_warps": 8 if warm else 16}

    def loop():
        with queue.batch():
            for i in range(12):
                queue.launch(scale, (1,), in_(x[i]), out(ours[i]), 0.1 * i, 128, **options)

    for i in range(12):
        scale[(1,)](x[i], theirs[i], 0.1 * i, 128, **options)
    # A warm-up leaves corun compiling the batched form on another thread during the capture.
    if warm:
        loop()
    with torch.cuda.graph(graph):
        ours.zero_()
        loop()
    ours.fill_(-1)
    graph.replay()
    assert torch.equal(ours, theirs)
    ours.fill_(-1)
    loop()
    assert torch.equal(ours, theirs)
