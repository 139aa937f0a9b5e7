"""Arrays that are not contiguous, and PyTorch's versions."""

import random

import numpy as np
import pytest
from conftest import CudaArray, OnlyDlpack

import corun


def launch_on(kernel, array, view, salt):
    """Makes a launch that updates each element of an array that is laid out as `view` is."""
    down, across = (stride // view.itemsize for stride in view.strides)
    return kernel, corun.items(view.shape[::-1]), corun.inout(array), down, across, salt


def advance_on_host(view, salt):
    view[...] = view * 31 + salt


@pytest.mark.parametrize("show", [lambda array: array, OnlyDlpack])
def test_a_host_region_comes_back_and_nothing_around_it(queue, kernel, show):
    image = np.arange(48 * 48, dtype=np.uint32).reshape(48, 48)
    expected = image.copy()
    for salt, part in enumerate([lambda a: a[8:40, 8:40], lambda a: a.T, lambda a: a[:6, ::2]]):
        queue.launch(*launch_on(kernel("strided"), show(part(image)), part(image), salt))
        advance_on_host(part(expected), salt)
    queue.finish()
    assert (image == expected).all()


def test_what_lies_between_a_host_regions_rows_is_not_written(device, queue, kernel):
    image = np.zeros((4, 8), np.uint32)
    # This kernel knows nothing of the pitch, and writes up to the region's last element.
    queue.launch(kernel("advance"), corun.items(3 * 8 + 2), corun.inout(image[:, :2]), 1)
    queue.finish()
    assert image.tolist() == 4 * [[1, 1, 0, 0, 0, 0, 0, 0]]


def test_a_map_takes_only_contiguous_arrays(queue, kernel):
    with pytest.raises(corun.Error, match="not contiguous"):
        queue.map(kernel("advance"), corun.inout(np.zeros((4, 4), np.uint32).T), 1)


def test_tiles_of_an_image_run_together(cuda, cuda_kernel):
    strided = cuda_kernel("strided")
    image = CudaArray(np.zeros((16, 16), np.uint32))
    tiles = [image[y : y + 4, x : x + 4] for y in range(0, 16, 4) for x in range(0, 16, 4)]
    tiles = [tile[::-1, ::-1] if i % 2 else tile for i, tile in enumerate(tiles)]
    with corun.Queue(cuda, "batch") as queue:
        queue.submit(launch_on(strided, tile, tile.view, 7) for tile in tiles)
    assert (image.get() == 7).all()
    assert queue.stats().device_launches == 1


def random_view(array, chance):
    for axis, extent in enumerate(array.shape):
        first = chance.randrange(extent)
        part = slice(first, chance.randint(first + 1, extent), chance.choice([1, 1, 2, 3]))
        array = array[(slice(None),) * axis + (part,)]
        array = np.flip(array, axis) if chance.random() < 0.3 else array
    return array.transpose(chance.sample(range(array.ndim), array.ndim))


def test_every_element_of_any_view_keeps_its_order(cuda, cuda_kernel):
    """One launch declares a view, and another one of its elements, so no batch may hold both."""
    advance = cuda_kernel("advance")
    chance = random.Random(1)
    whole = CudaArray(np.zeros(5 * 7 * 6, np.uint32))
    with corun.Queue(cuda, "batch") as queue:
        for _ in range(60):
            shape = chance.choice([(5, 7, 6), (30, 7), (2, 3, 5, 7)])
            view = whole.viewed(lambda a, shape=shape: random_view(a.reshape(shape), chance))
            for _ in range(8):
                index = [chance.choice([0, n - 1, chance.randrange(n)]) for n in view.view.shape]
                element = view[tuple(slice(i, i + 1) for i in index)]
                before = queue.stats().device_launches
                queue.submit((advance, corun.items(1), corun.inout(a), 1) for a in (view, element))
                assert queue.stats().device_launches == before + 2, (view.view.strides, index)


def test_strides_beyond_any_memory_are_refused(queue, kernel):
    class Absurd:
        __cuda_array_interface__ = {
            "shape": (8, 8),
            "strides": (2**62, 4),
            "typestr": "<u4",
            "data": (4096, False),
        }

    with pytest.raises(corun.Error, match="beyond any memory"):
        queue.launch(kernel("advance"), corun.items(1), corun.in_(Absurd()), 1)


@pytest.fixture(params=["cpu", "cuda"])
def tensor(request, device):
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not (device.info.id == "cuda:0" and torch.cuda.is_available()):
        pytest.skip("it needs PyTorch on a CUDA device")
    return lambda *shape: torch.rand(shape, device=request.param)


def test_channels_last_tensors(queue, kernel, tensor):
    import torch

    a, b, c = (tensor(2, 3, 4, 5).to(memory_format=torch.channels_last) for _ in range(3))
    queue.fill(b, 2)
    queue.copy(c, a)
    queue.launch(kernel("add"), corun.items(120), corun.in_(c), corun.in_(b), corun.out(c), 120)
    queue.finish()
    assert torch.equal(c, a + 2)
    with pytest.raises(corun.Error, match="one layout"):
        queue.copy(c, a.contiguous())


@pytest.mark.parametrize("way", ["launch", "bare", "view", "batch", "plan", "copy", "fill", "call"])
def test_autograd_notices_a_write(queue, kernel, tensor, way):
    weight, read, written = tensor(8).requires_grad_(), tensor(8), tensor(8)
    add = (kernel("add"), corun.items(8), corun.in_(read), corun.in_(read))
    plan = queue.record([(*add, corun.out(written), 8)])

    def losses():
        return (weight * read).sum(), (weight * written).sum()

    kept, spoilt = losses()
    if way == "batch":
        with queue.batch():
            queue.launch(*add, corun.out(written), 8)
            kept, spoilt = losses()
    else:
        {
            "launch": lambda: queue.launch(*add, corun.out(written), 8),
            "bare": lambda: queue.launch(*add, written, 8),
            "view": lambda: queue.launch(*add, corun.out(written[:4]), 4),
            "plan": lambda: queue.run(plan),
            "copy": lambda: queue.copy(written, read),
            "fill": lambda: queue.fill(written, 1),
            "call": lambda: queue.call(lambda _: None, corun.in_(read), corun.out(written)),
        }[way]()
    queue.finish()
    kept.backward()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        spoilt.backward()


def test_a_tensor_without_a_version_can_be_written(queue, tensor):
    import torch

    with torch.inference_mode():
        x = tensor(8)
    queue.fill(x, 3)
    queue.finish()
    assert x.tolist() == 8 * [3]


@pytest.mark.parametrize("length", [1, 4])
def test_a_lazily_conjugated_tensor_is_refused(queue, kernel, tensor, length):
    z = tensor(length) * (1 + 2j)
    for lazy, advice in ((z.conj(), "resolve_conj"), (z.conj().imag, "resolve_neg")):
        resolved = lazy.resolve_conj().resolve_neg().contiguous()
        host = np.zeros_like(resolved.cpu().numpy())
        with pytest.raises(corun.Error, match=advice):
            queue.copy(host, lazy)
        with pytest.raises(corun.Error, match=advice):
            queue.fill(lazy, 1)
        with pytest.raises(corun.Error, match=advice):
            queue.launch(kernel("advance"), corun.items(1), lazy, 1)
        queue.copy(host, resolved)
        queue.finish()
        assert host.tolist() == lazy.tolist()


@pytest.mark.parametrize("way", ["batch", "plan"])
def test_work_keeps_the_storage_that_a_tensor_had(queue, kernel, tensor, way):
    from torch.multiprocessing.reductions import StorageWeakRef

    x = tensor(8)
    storage = StorageWeakRef(x.untyped_storage())
    launches = [(kernel("advance"), corun.items(8), corun.inout(x), 1)]
    with queue.batch():
        plan = queue.record(launches) if way == "plan" else queue.submit(launches)
        x.data = tensor(8)
        assert not storage.expired()
    del plan
    queue.finish()
    assert storage.expired()


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "float32", "complex64"])
def test_the_element_type_comes_from_dlpack(queue, dtype):
    x, y = np.zeros(4, dtype), np.zeros(4, dtype)
    queue.fill(OnlyDlpack(x), 1)
    queue.copy(y, OnlyDlpack(x))
    queue.finish()
    assert (y == 1).all()
    with pytest.raises(corun.Error, match=f"cannot copy {dtype} to int32"):
        queue.copy(np.zeros(x.nbytes // 4, np.int32), OnlyDlpack(x))


@pytest.mark.parametrize("kind", ["plain", "parameter", "subclass"])
def test_each_launch_of_a_batch_reads_its_tensor_anew(queue, kernel, tensor, kind):
    import torch

    class Subclass(torch.Tensor):
        pass

    a, sums, add = tensor(4), tensor(3, 4).zero_(), kernel("add")
    x = {
        "plain": lambda row: row,
        "parameter": torch.nn.Parameter,
        "subclass": lambda row: row.as_subclass(Subclass),
    }[kind](sums[0])
    with queue.batch():
        for row in (1, 2):
            x.data = sums[row]
            queue.launch(add, corun.items(4), corun.in_(a), corun.in_(a), corun.out(x), 4)
    queue.finish()
    assert torch.equal(sums, torch.stack([0 * a, a + a, a + a]))
