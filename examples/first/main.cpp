#include <iostream>
#include <vector>

#include <corun/corun.hpp>

int main() try {
  const corun::Device device = corun::Device::open("opencl");
  const corun::Kernel scale = device.compile(
      "__kernel void scale(__global float* x, float k) { x[get_global_id(0)] *= k; }", "scale");
  device.prepare(scale);  // Or else its batched form compiles in the background.

  std::vector<float> host(128'000, 1.5F);
  const corun::Buffer<float> x = device.alloc<float>(host.size());
  corun::Queue queue{device};
  queue.copy(x, host);
  for (std::size_t i = 0; i < host.size(); i += 128) {
    queue.launch(scale, corun::items(128, 64), corun::inout(x.slice(i, 128)), 2.0F);
  }
  queue.copy(host, x);
  queue.finish();

  const corun::Stats stats = queue.stats();
  std::cout << stats.launches << " launches ran as " << stats.device_launches << '\n';
  return host == std::vector<float>(host.size(), 3) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
