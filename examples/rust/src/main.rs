//! c = a + b over ordinary vectors, through corun's C API, on the best device or the one named.

mod corun;

use corun::{Argument, Device};

const CUDA: &str = "
    __global__ void add(const unsigned* a, const unsigned* b, unsigned* c, int n) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) c[i] = a[i] + b[i];
    }";

const METAL: &str = "
    kernel void add(device const uint* a, device const uint* b, device uint* c, constant int& n,
                    uint i [[thread_position_in_grid]]) {
      if (i < uint(n)) c[i] = a[i] + b[i];
    }";

const OPENCL: &str = "
    __kernel void add(__global const uint* a, __global const uint* b, __global uint* c, int n) {
      int i = get_global_id(0);
      if (i < n) c[i] = a[i] + b[i];
    }";

fn main() -> corun::Result<()> {
    let device = Device::open(&std::env::args().nth(1).unwrap_or_default())?;
    let source = match device.id()?.split(':').next() {
        Some("cuda") => CUDA,
        Some("metal") => METAL,
        _ => OPENCL,
    };
    let a: Vec<u32> = (0..1 << 22).collect();
    let b: Vec<u32> = a.iter().map(|value| 3 * value).collect();
    let mut c = vec![0; a.len()];

    let add = device.compile(source, "add")?;
    let arguments = [
        Argument::input(&a),
        Argument::input(&b),
        Argument::output(&mut c),
        Argument::chunk_length(),
    ];
    let report = unsafe { device.queue()?.map(&add, a.len(), &arguments)? };
    print!("{report}");

    match a.iter().zip(&c).position(|(a, c)| *c != 4 * a) {
        None => Ok(()),
        Some(index) => Err(format!("element {index} is wrong")),
    }
}
