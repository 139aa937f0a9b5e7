"""images-small from Python: corun against a loop over a CuPy RawKernel, on an NVIDIA GPU.

Every run takes the images in a new order, and all ways must give the same bits.
"""

import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy

import corun
from corun import blocks, in_, out

Image = tuple[Any, Any, int, int]
Way = Callable[[list[Image]], None]

SOURCE = (Path(__file__).parent / "kernels.cuh").read_text().replace("#pragma once", "")
SOURCE = SOURCE.replace("KERNEL __global__", 'KERNEL extern "C" __global__')
WARM_UP_RUNS = 60
TIMED_RUNS = 61


def make_images() -> list[Image]:
    sides = [(random.randint(16, 128), random.randint(16, 128)) for _ in range(1000)]
    return [
        (cupy.random.rand(h, w, dtype=cupy.float32), cupy.empty((h, w), cupy.float32), w, h)
        for w, h in sides
    ]


def with_cupy(count: int) -> Way:
    blur = cupy.RawKernel(SOURCE, "blur")
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(count)]
    sides = [cupy.int32(side) for side in range(129)]

    def run(images: list[Image]) -> None:
        # Stream by stream, since changing CuPy's stream costs as much as a launch.
        for first, stream in enumerate(streams):
            with stream:
                for src, dst, w, h in images[first::count]:
                    blur(((w + 31) // 32, (h + 15) // 16), (32, 16), (src, dst, sides[w], sides[h]))
        cupy.cuda.runtime.deviceSynchronize()

    return run


def with_corun() -> Way:
    device = corun.Device.open("cuda:0")
    blur = device.compile(SOURCE, "blur")
    device.prepare(blur)
    queue = corun.Queue(device)

    def run(images: list[Image]) -> None:
        launches = [
            (blur, blocks(((w + 31) // 32, (h + 15) // 16), (32, 16)), in_(src), out(dst), w, h)
            for src, dst, w, h in images  # CuPy arrays or PyTorch tensors
        ]
        queue.submit(launches)  # On the current stream, as one launch.
        queue.finish()

    return run


def time_once(way: Way, images: list[Image]) -> float:
    random.shuffle(images)
    start = time.perf_counter()
    way(images)
    return 1e6 * (time.perf_counter() - start)


def results_of(way: Way, images: list[Image]) -> bytes:
    for _, dst, _, _ in images:
        dst.fill(cupy.nan)
    cupy.cuda.runtime.deviceSynchronize()
    way(images)
    return bytes(cupy.concatenate([dst.ravel() for _, dst, _, _ in images]).get())


def main() -> None:
    random.seed(1)
    images = make_images()
    ways = {f"CuPy on {count}": with_cupy(count) for count in (1, 8, 32, 128)}
    ways["corun"] = with_corun()
    cupy.cuda.runtime.deviceSynchronize()

    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(WARM_UP_RUNS + TIMED_RUNS):
        for name, way in ways.items():
            times[name].append(time_once(way, images))
    if len({results_of(way, images) for way in ways.values()}) != 1:
        raise SystemExit("the results differ")

    medians = {name: statistics.median(all_us[WARM_UP_RUNS:]) for name, all_us in times.items()}
    for name, us in medians.items():
        print(f"{name:12} {us:8.0f} us")
    ours = medians.pop("corun")
    print(f"corun is {min(medians.values()) / ours:.1f}x as fast as CuPy on its best stream count")


if __name__ == "__main__":
    main()
