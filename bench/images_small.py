"""images-small from Python: corun against the loops of CuPy, Numba and Triton, on an NVIDIA GPU.

Every run takes the images in a new order, and all ways of a framework must give the same bits.
The timed runs are interleaved in rounds, as those of corun-bench are.
Name frameworks on the command line to time only those. Triton needs PyTorch.
"""

import argparse
import random
import statistics
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy as np

import corun
from corun import blocks, in_, out

Image = tuple[Any, Any, int, int]
Way = Callable[[list[Image]], None]

SOURCE = (Path(__file__).parent / "kernels.cuh").read_text().replace("#pragma once", "")
SOURCE = SOURCE.replace("KERNEL __global__", 'KERNEL extern "C" __global__')
IMAGES = 1000
WARM_UP_RUNS = 60
ROUNDS = 9
RUNS_IN_ROUND = 7


def make_images() -> list[Image]:
    sides = [(random.randint(16, 128), random.randint(16, 128)) for _ in range(IMAGES)]
    pixels = np.random.default_rng(1)
    return [
        (cupy.asarray(pixels.random((h, w), np.float32)), cupy.empty((h, w), np.float32), w, h)
        for w, h in sides
    ]


def with_cupy(blur: Any, count: int) -> Way:
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(count)]
    sides = [cupy.int32(side) for side in range(129)]

    def run(images: list[Image]) -> None:
        # Stream by stream, since changing CuPy's stream costs as much as a launch.
        for first, stream in enumerate(streams):
            with stream:
                for src, dst, w, h in images[first::count]:
                    blur(((w + 31) // 32, (h + 15) // 16), (32, 16), (src, dst, sides[w], sides[h]))

    return run


def with_list(queue: corun.Queue, blur: Any) -> Way:
    def run(images: list[Image]) -> None:
        launches = [
            (blur, blocks(((w + 31) // 32, (h + 15) // 16), (32, 16)), in_(src), out(dst), w, h)
            for src, dst, w, h in images
        ]
        queue.submit(launches)

    return run


def with_batch(queue: corun.Queue, blur: Any) -> Way:
    def run(images: list[Image]) -> None:
        with queue.batch():
            for src, dst, w, h in images:  # CuPy arrays or PyTorch tensors
                shape = blocks(((w + 31) // 32, (h + 15) // 16), (32, 16))
                queue.launch(blur, shape, in_(src), out(dst), w, h)

    return run


def cupy_ways(device: corun.Device, queue: corun.Queue) -> dict[str, Way]:
    raw = cupy.RawKernel(SOURCE, "blur")
    own = device.compile(SOURCE, "blur")
    device.prepare(own)
    return {f"CuPy on {count}": with_cupy(raw, count) for count in (1, 8, 32, 128)} | {
        "corun, a list": with_list(queue, own),
        "corun, a batch": with_batch(queue, own),
        "corun, RawKernel": with_batch(queue, raw),
    }


def numba_ways(_: corun.Device, queue: corun.Queue) -> dict[str, Way]:
    from images_small_numba import blur

    warnings.filterwarnings("ignore", "Grid size")

    def run(images: list[Image]) -> None:
        for src, dst, w, h in images:
            blur[((w + 31) // 32, (h + 15) // 16), (32, 16)](src, dst, w, h)

    return {"Numba": run, "corun": with_batch(queue, blur)}


def triton_ways(_: corun.Device, queue: corun.Queue) -> dict[str, Way]:
    from images_small_triton import blur

    def run(images: list[Image]) -> None:
        for src, dst, w, h in images:
            blur[((w * h + 511) // 512,)](src, dst, w, h, PIXELS=512)

    def run_in_batch(images: list[Image]) -> None:
        with queue.batch():
            for src, dst, w, h in images:
                queue.launch(blur, ((w * h + 511) // 512,), in_(src), out(dst), w, h, PIXELS=512)

    return {"Triton": run, "corun": run_in_batch}


def as_numba_array(array: Any) -> Any:
    from numba import cuda

    return cuda.as_cuda_array(array)


def as_tensor(array: Any) -> Any:
    import torch

    return torch.as_tensor(array, device="cuda")


# Each framework gets the arrays that its own launches are quickest with.
FRAMEWORKS: dict[str, tuple[Callable[..., dict[str, Way]], Callable[[Any], Any]]] = {
    "cupy": (cupy_ways, lambda array: array),
    "numba": (numba_ways, as_numba_array),
    "triton": (triton_ways, as_tensor),
}


def compare(framework: str, device: corun.Device, originals: list[Image]) -> None:
    make_ways, convert = FRAMEWORKS[framework]
    queue = corun.Queue(device)
    ways = make_ways(device, queue)
    images = [(convert(src), convert(dst), w, h) for src, dst, w, h in originals]

    def time_once(name: str) -> float:
        random.shuffle(images)
        start = time.perf_counter()
        ways[name](images)
        if name.startswith("corun"):
            queue.finish()
        else:
            cupy.cuda.runtime.deviceSynchronize()
        return 1e6 * (time.perf_counter() - start)

    def results_of(name: str) -> bytes:
        for _, dst, w, h in originals:
            dst.set(np.full((h, w), np.nan, np.float32))
        cupy.cuda.runtime.deviceSynchronize()
        time_once(name)
        return b"".join(dst.get().tobytes() for _, dst, _, _ in originals)

    cupy.cuda.runtime.deviceSynchronize()
    times: dict[str, list[float]] = {name: [] for name in ways}
    for name in ways:
        for _ in range(WARM_UP_RUNS):
            time_once(name)
    for _ in range(ROUNDS):
        for name in ways:
            times[name] += [time_once(name) for _ in range(RUNS_IN_ROUND)]
    if len({results_of(name) for name in ways}) != 1:
        raise SystemExit(f"the results differ for {framework}")

    medians = {name: statistics.median(all_us) for name, all_us in times.items()}
    theirs = min(us for name, us in medians.items() if not name.startswith("corun"))
    for name, us in medians.items():
        # The first run of a round finds the processor's caches as another way left them.
        first_us = statistics.median(times[name][::RUNS_IN_ROUND])
        print(f"{name:18} {us:8.0f} us {theirs / us:6.1f}x; first in a round {first_us:8.0f} us")
    stats = queue.stats()
    print(f"corun batched {stats.batched_launches} of {stats.launches} launches\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frameworks", nargs="*", help=", ".join(FRAMEWORKS))
    chosen = parser.parse_args().frameworks or list(FRAMEWORKS)
    if unknown := set(chosen) - set(FRAMEWORKS):
        parser.error(f"there is no framework {unknown.pop()}")
    random.seed(1)
    device = corun.Device.open("cuda:0")
    images = make_images()
    for framework in chosen:
        compare(framework, device, images)


if __name__ == "__main__":
    main()
