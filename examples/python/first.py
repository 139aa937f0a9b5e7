"""The code of docs/python.md that runs on any machine."""

import numpy as np

import corun

device = corun.Device.open("opencl")
scale = device.compile(
    "__kernel void scale(__global float* x, float k) { x[get_global_id(0)] *= k; }", "scale"
)
host = np.ones(128_000, np.float32)
x = device.alloc(len(host), np.float32)
parts = [x[i : i + 128] for i in range(0, len(x), 128)]

with corun.Queue(device) as queue:  # Its end waits for the work.
    queue.copy(x, host)
    queue.submit([(scale, corun.items(128), corun.inout(part), 2.0) for part in parts])
    queue.copy(host, x)
assert (host == 2).all()

plan = queue.record([(scale, corun.items(128), corun.inout(part), 2.0) for part in parts])
for _ in range(3):
    queue.run(plan)
queue.copy(host, x)
print(queue.map(scale, corun.inout(host), 0.5))  # Host arrays, in chunks.
assert (host == 8).all()
