"""Usage: drive.py clblast|clfft|pyopencl. Has the library launch its kernels on random data."""

import ctypes
import sys
from ctypes import byref, c_float, c_size_t, c_void_p

import numpy as np
import pyopencl as cl
from pyopencl import algorithm, array, clmath, clrandom, scan

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
queue_handle = c_void_p(queue.int_ptr)
random = np.random.default_rng(1)


def floats(count):
    return array.to_device(queue, random.uniform(-1, 1, count).astype(np.float32))


def handle(data):
    return c_void_p(data.data.int_ptr)


def succeed(status):
    if status != 0:
        sys.exit(f"the library returned {status}")


def clblast():
    library = ctypes.CDLL("libclblast.so.1")
    column_major, plain, transposed, upper = 102, 111, 112, 121

    def call(routine, flags, *arguments):
        """A pair is a buffer with its stride; each buffer is used from its start."""
        words = []
        for argument in arguments:
            if isinstance(argument, tuple):
                words += [handle(argument[0]), c_size_t(0), c_size_t(argument[1])]
            elif isinstance(argument, array.Array):
                words += [handle(argument), c_size_t(0)]
            else:
                words.append((c_float if isinstance(argument, float) else c_size_t)(argument))
        succeed(getattr(library, "CLBlast" + routine)(*flags, *words, byref(queue_handle), None))
        queue.finish()

    x, y, z = (floats(1 << 16) for _ in range(3))
    for n in (1000, 1 << 15):  # A round size takes other kernels.
        call("Saxpy", [], n, 0.3, (x, 1), (y, 1))
        call("Sswap", [], n, (x, 1), (y, 1))
        call("Sscal", [], n, 1.1, (x, 1))
    call("Sdot", [], 5000, z, (x, 1), (y, 1))
    call("Snrm2", [], 5000, z, (x, 1))
    call("iSamax", [], 5000, z, (x, 1))
    call("Sgemv", [column_major, plain], 150, 70, 0.7, (x, 150), (y, 1), 0.2, (z, 1))
    call("Sgemv", [column_major, plain], 128, 128, 0.7, (x, 128), (y, 1), 0.2, (z, 1))
    call("Sger", [column_major], 150, 70, 0.7, (x, 1), (y, 1), (z, 150))
    call("Ssyr2", [column_major, upper], 90, 0.7, (x, 1), (y, 1), (z, 90))
    flags = [column_major, plain, transposed]
    call("Sgemm", flags, 70, 50, 30, 0.7, (x, 70), (y, 50), 0.2, (z, 70))
    call("Ssyrk", [column_major, upper, transposed], 100, 40, 0.7, (x, 40), 0.2, (z, 100))


def clfft():
    library = ctypes.CDLL("libclFFT.so.2")
    forward = -1
    succeed(library.clfftSetup(None))
    for shape in ([64], [60, 32]):
        plan = c_size_t()
        sides = (c_size_t * len(shape))(*shape)
        owner = c_void_p(context.int_ptr)
        succeed(library.clfftCreateDefaultPlan(byref(plan), owner, len(shape), sides))
        data = floats(2 * np.prod(shape))
        on_queue = (1, byref(queue_handle), 0, None, None)
        succeed(
            library.clfftEnqueueTransform(plan, forward, *on_queue, byref(handle(data)), None, None)
        )
        queue.finish()
    succeed(library.clfftTeardown())


def pyopencl():
    x, y = floats(5000), floats(5000)
    clmath.sin(2 * x + y)
    array.if_positive(x, x, y)
    waves = x.astype(np.complex64)
    (waves * waves).finish()
    array.dot(x, y)
    array.max(x)
    counts = array.arange(queue, 5000, dtype=np.int32)
    array.take(x, counts)
    scan.InclusiveScanKernel(context, np.int32, "a + b", neutral="0")(counts)
    algorithm.copy_if(x, "ary[i] > 0")
    clrandom.PhiloxGenerator(context, seed=1).fill_uniform(x)
    clrandom.ThreefryGenerator(context, seed=1).fill_normal(y)
    queue.finish()


{"clblast": clblast, "clfft": clfft, "pyopencl": pyopencl}[sys.argv[1]]()
