#include <cstdio>

#include "faults/cuda_cases.hpp"
#include "faults/stage.hpp"
#include "faults/sweep.hpp"

namespace corun::faults {
namespace {

constexpr const char* usage = R"(usage:
  fault_tests DEVICE sample|every [SCENARIO]   fails some, or all, of the calls to the driver
  fault_tests DEVICE threads [ROUNDS]          uses the device from several threads
  fault_tests cuda lose|many|close LIBRARY     see cuda_cases.hpp)";

bool test(const std::string& device, std::string_view what, const std::string& detail) {
  if (what == "sample" || what == "every") return run({device, detail, what == "every"});
  if (what == "threads") {
    for (int round = 0; round < (detail.empty() ? 2 : std::stoi(detail)); ++round) {
      disguise() = {.shares_host_memory = round % 2 == 1, .is_measured = true};
      std::puts(disguise().shares_host_memory ? "with shared memory" : "with memory of its own");
      use_from_threads(device);
    }
#ifdef CORUN_HAVE_CUDA
  } else if (what == "lose") {
    lose_the_device(device);
  } else if (what == "many") {
    launch_many_kernels(device);
  } else if (what == "close") {
    close_a_library(device, detail);
#endif
  } else {
    require(false, usage);
  }
  return true;
}

}  // namespace
}  // namespace corun::faults

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    corun::faults::require(argc > 2, corun::faults::usage);
    return corun::faults::test(argv[1], argv[2], argc > 3 ? argv[3] : "") ? 0 : 1;
  } catch (const std::exception& error) {
    const auto* own = dynamic_cast<const corun::Error*>(&error);
    const bool absent = own != nullptr && own->code() == corun::Error::Code::no_device;
    std::printf("%s: %s\n", absent ? "skipped" : "failed", error.what());
    return absent ? 77 : 1;
  }
}
