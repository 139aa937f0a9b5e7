import pytest

import corun

KERNELS = """
KERNEL advance(GLOBAL unsigned* x, unsigned salt) { x[ID] = x[ID] * 31 + salt; }
KERNEL add(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c, int n) {
  if (ID < n) c[ID] = a[ID] + b[ID];
}
KERNEL show(GLOBAL double* to, int i, float f, long l, double d, GLOBAL const int* absent) {
  to[0] = i; to[1] = f; to[2] = l; to[3] = d; to[4] = absent == 0;
}
KERNEL below(GLOBAL const int* from, GLOBAL int* to, int width, int height) {
  if (ID >= width || ROW >= height) return;
  to[ROW * width + ID] = from[min(ROW + 1, height - 1) * width + ID];
}
"""

DIALECTS = {
    "cuda": """
#define KERNEL __global__ void
#define GLOBAL
#define ID (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define ROW (int)(blockIdx.y * blockDim.y + threadIdx.y)
""",
    "opencl": """
#define KERNEL __kernel void
#define GLOBAL __global
#define ID (int)get_global_id(0)
#define ROW (int)get_global_id(1)
""",
}


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def open_or_skip(api):
    try:
        return corun.Device.open(api)
    except corun.Error as error:
        if error.code != "no_device":
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session", params=DIALECTS)
def device(request):
    return open_or_skip(request.param)


@pytest.fixture
def kernel(device):
    source = DIALECTS[device.info.id.split(":")[0]] + KERNELS
    return lambda name: device.compile(source, name)


@pytest.fixture
def queue(device):
    with corun.Queue(device) as queue:
        yield queue
