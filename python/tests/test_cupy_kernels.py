"""CuPy's kernels give through corun what they give through CuPy."""

import numpy as np
import pytest

import corun
from corun import blocks, in_, out

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.filterwarnings("error:corun does not batch")

SOURCE = """
__constant__ float bias;
struct Pair { int first; float second; };
extern "C" __global__ void scale(const float* x, float* y, float k, int n) {
  if (threadIdx.x < n) y[threadIdx.x] = x[threadIdx.x] * k + bias;
}
extern "C" __global__ void show(double* to, int i, long long l, short s, double d, bool b, Pair p,
                                Pair q, const int* absent, const double* raw) {
  to[0] = i; to[1] = l; to[2] = s; to[3] = d; to[4] = b; to[5] = p.second; to[6] = q.first;
  to[7] = absent == 0; to[8] = *raw;
}
template <class T> __global__ void twice(T* x) { x[threadIdx.x] *= 2; }
"""


@pytest.fixture
def module(cuda):
    return cupy.RawModule(code=SOURCE, name_expressions=["twice<int>"])


@pytest.mark.parametrize("declare", [True, False])
def test_a_loop_is_batched_and_sees_the_modules_variables(cuda, module, declare):
    scale = module.get_function("scale")
    cupy.ndarray(1, np.float32, module.get_global("bias")).set(np.float32([0.3]))
    host = np.random.default_rng(1).random((20, 32), np.float32)
    # CuPy flushes such a number to zero, which NVRTC alone does not.
    host[:, 0] = 1e-39
    x = cupy.asarray(host)
    ours, theirs = (cupy.asarray(np.zeros_like(host)) for _ in range(2))
    with corun.Queue(cuda, "batch") as queue, queue.batch():
        for i in range(20):
            scale((1,), (32,), (x[i], theirs[i], np.float32(1e38 / (i + 1)), 10 + i))
            arrays = (in_(x[i]), out(ours[i])) if declare else (x[i], ours[i])
            queue.launch(scale, blocks(1, 32), *arrays, np.float32(1e38 / (i + 1)), 10 + i)
    assert ours.get().tobytes() == theirs.get().tobytes()
    assert ours.get()[0, 0] == np.float32(0.3)
    assert queue.stats().device_launches == 1


def test_arguments_arrive_as_cupy_passes_them(cuda, module):
    show = module.get_function("show")
    pair = np.array([(3, 0.25)], [("first", np.int32), ("second", np.float32)])
    raw = cupy.asarray([9.5])
    ours, theirs = (cupy.asarray(np.zeros(9)) for _ in range(2))
    arguments = (-7, 2**40, np.int64(-3), 0.1, True, pair, pair[0], None, raw.data)
    show((1,), (1,), (theirs, *arguments))
    with corun.Queue(cuda) as queue:
        queue.launch(show, blocks(1, 1), ours, *arguments)
    assert ours.get().tolist() == theirs.get().tolist() == [-7, 2**40, -3, 0.1, 1, 0.25, 3, 1, 9.5]


def test_a_template_in_a_plan(cuda, module):
    x = cupy.asarray(np.ones((4, 8), np.int32))
    with corun.Queue(cuda, "batch") as queue:
        plan = queue.record((module.get_function("twice<int>"), blocks(1, 8), row) for row in x)
        queue.run(plan)
        queue.run(plan)
    assert (x.get() == 4).all()
    assert queue.stats().device_launches == 2


def test_bad_arguments_are_refused(cuda, module):
    scale = module.get_function("scale")
    x = cupy.asarray(np.zeros(8, np.float32))
    with corun.Queue(cuda) as queue:
        for message, arguments in {
            "argument 3 has 8 bytes": (x, x, 2.0, 8),
            "argument 1: CuPy does not pass a ndarray": (np.zeros(8), x, np.float32(2), 8),
            "takes 4 arguments, not 2": (x, x),
            "argument 4: an int needs more than 64": (x, x, np.float32(2), 2**64),
        }.items():
            with pytest.raises(corun.Error, match=message):
                queue.launch(scale, blocks(1, 8), *arguments)
    assert queue.stats().launches == 0


def test_a_kernel_whose_header_may_have_changed_is_not_batched(cuda, tmp_path):
    header = tmp_path / "value.h"
    header.write_text("#define VALUE 1\n")
    source = f'#include "{header}"\nextern "C" __global__ void put(int* x) {{ *x = VALUE; }}'
    put = cupy.RawKernel(source, "put")
    put.compile()
    header.write_text("#define VALUE 2\n")
    x = cupy.asarray(np.zeros((4, 1), np.int32))
    with corun.Queue(cuda, "batch") as queue, pytest.warns(match="put.*it includes"):
        queue.submit((put, blocks(1, 1), out(row)) for row in x)
    assert (x.get() == 1).all()
    assert queue.stats().batched_launches == 0


def test_a_batch_follows_the_current_stream(cuda, module):
    twice = module.get_function("twice<int>")
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
    arrays = [cupy.empty(8, np.int32) for _ in streams]
    with corun.Queue(cuda) as queue:
        with queue.batch():
            for stream, x in zip(streams, arrays, strict=True):
                with stream:
                    x.data.memset_async(1, x.nbytes, stream)
                    queue.launch(twice, blocks(1, 8), corun.inout(x))
        for stream, x in zip(streams, arrays, strict=True):
            with stream:
                assert (x.get() == 0x02020202).all()


def test_regions_of_cupy_arrays_run_together(cuda):
    image = cupy.asarray(np.zeros((8, 8), np.uint32))
    tiles = [image[y : y + 4, x : x + 4][::-1] for y in (0, 4) for x in (0, 4)]
    strided = cupy.RawKernel(
        'extern "C" __global__ void put(int* x, int down) { x[(int)threadIdx.y * down + '
        "(int)threadIdx.x] += 7; }",
        "put",
    )
    with corun.Queue(cuda, "batch") as queue:
        queue.submit((strided, blocks(1, (4, 4)), corun.inout(tile), -8) for tile in tiles)
    assert (image.get() == 7).all()
    assert queue.stats().device_launches == 1


@pytest.mark.parametrize("way", ["pointer", "address", "plan"])
def test_a_kernel_that_is_given_no_array_goes_to_the_current_stream(cuda, module, way):
    twice = module.get_function("twice<int>")
    with corun.Queue(cuda) as queue, cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.empty(8, np.int32)
        x.data.memset_async(1, x.nbytes, stream)
        launch = (twice, blocks(1, 8), x.data.ptr if way == "address" else x.data)
        if way == "plan":
            queue.run(queue.record([launch]))
        else:
            queue.launch(*launch)
        assert (x.get() == 0x02020202).all()


@pytest.mark.parametrize(
    "definition",
    [
        "static __device__ int stored; __device__ int& value() { return stored; }",
        "namespace { __device__ int stored; } __device__ int& value() { return stored; }",
        "__device__ int& value() { static int stored; return stored; }",
    ],
    ids=["static", "unnamed namespace", "local"],
)
def test_a_batch_sees_a_variable_that_has_no_external_name(cuda, definition):
    kernels = """
    extern "C" __global__ void put(int n) { value() = n; }
    extern "C" __global__ void get(int* x) { *x = value(); }
    """
    module = cupy.RawModule(code=definition + kernels)
    module.get_function("put")((1,), (1,), (5,))
    x = cupy.asarray(np.zeros((4, 1), np.int32))
    with corun.Queue(cuda, "batch") as queue:
        queue.submit((module.get_function("get"), blocks(1, 1), out(row)) for row in x)
    assert (x.get() == 5).all()
