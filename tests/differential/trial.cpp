#include "trial.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <random>
#include <stdexcept>
#include <utility>

namespace corun::differential {
namespace {

constexpr int jobs = 1000;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

void require(bool condition, const std::string& otherwise) {
  if (!condition) throw std::runtime_error(otherwise);
}

bool is_cooperative(const Case& test) {
  return std::string_view{test.name}.starts_with("grid_sync");
}

Extras image_of(const std::vector<float>& pixels) {
  constexpr std::size_t row = image_side * sizeof(float);
  const auto format = cudaCreateChannelDesc(32, 0, 0, 0, cudaChannelFormatKindFloat);
  cudaResourceDesc image{.resType = cudaResourceTypeArray};
  cudaArray_t& array = image.res.array.array;
  check(cudaMallocArray(&array, &format, image_side, image_side, cudaArraySurfaceLoadStore));
  check(cudaMemcpy2DToArray(array, 0, 0, pixels.data(), row, row, image_side,
                            cudaMemcpyHostToDevice));
  const cudaTextureDesc sampling{.filterMode = cudaFilterModeLinear, .normalizedCoords = 1};
  Extras extras{};
  check(cudaCreateTextureObject(&extras.texture, &image, &sampling, nullptr));
  check(cudaCreateSurfaceObject(&extras.surface, &image));
  return extras;
}

std::vector<std::string> take_printed_lines() {
  std::fflush(stdout);
  std::vector<std::string> lines;
  std::ifstream file{"/proc/self/fd/1"};
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  require(ftruncate(STDOUT_FILENO, 0) == 0, "cannot empty the captured output");
  std::fseek(stdout, 0, SEEK_SET);
  std::ranges::sort(lines);
  return lines;
}

/// The line of a report that says how many launches were batched, or were not and why.
std::string verdict_in(const std::string& report) {
  const std::size_t start = report.find("\n    " + std::to_string(jobs) + ' ');
  require(start != std::string::npos, "only some launches were batched:\n" + report);
  return report.substr(start + 5, report.find('\n', start + 1) - start - 4);
}

}  // namespace

Trial::Trial() {
  require(dup2(memfd_create("printed", 0), STDOUT_FILENO) >= 0, "cannot capture the output");
  std::mt19937 random{8};
  std::uniform_real_distribution<float> number{-2, 2};
  std::vector<float> input(input_size + 8 * jobs);
  for (float& value : input) value = number(random);

  // Jobs differ in every argument, the handles of their textures too.
  const Extras images[] = {image_of(input), image_of({input.rbegin(), input.rend()})};
  for (int job = 0; job < jobs; ++job) {
    const dim3 grid(1 + job % 7, 1 + job % 5, 1 + job % 3);
    const auto n = static_cast<int>(grid.x * grid.y * grid.z) * block_threads;
    Extras extras = images[job % 2];
    for (float& weight : extras.weights) weight = number(random);
    extras.job = job;
    launches_.push_back({grid, n, 8 * launches_.size(), out_size_, extras});
    out_size_ += n + scratch_size;
  }
  check(cudaMalloc(reinterpret_cast<void**>(&in_), input.size() * sizeof(float)));
  check(cudaMalloc(reinterpret_cast<void**>(&out_), out_size_ * sizeof(float)));
  check(cudaMemcpy(in_, input.data(), input.size() * sizeof(float), cudaMemcpyHostToDevice));
}

void Trial::reset() const {
  check(cudaMemset(out_, 0, out_size_ * sizeof(float)));
  check(set_variables(seed_));
  check(cudaDeviceSynchronize());
}

void Trial::launch_natively(const Case& test) const {
  for (Launch launch : launches_) {
    const float* in = in_ + launch.in;
    float* out = out_ + launch.out;
    void* arguments[] = {&in, &out, &launch.n, &launch.extras};
    check((is_cooperative(test) ? cudaLaunchCooperativeKernel : cudaLaunchKernel)(
        reinterpret_cast<const void*>(test.kernel), launch.grid, block_threads, arguments,
        dynamic_shared_bytes, nullptr));
  }
}

void Trial::submit(Queue& queue, const Case& test) const {
  for (const Launch& launch : launches_) {
    queue.launch(test.kernel, blocks(launch.grid, block_threads).shared(dynamic_shared_bytes),
                 in(in_ + launch.in, input_size), inout(out_ + launch.out, launch.n + scratch_size),
                 launch.n, value(launch.extras));
  }
}

Trial::Result Trial::collect() const {
  Result result{std::vector<std::uint32_t>(out_size_)};
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(result.words.data(), out_, out_size_ * sizeof(float), cudaMemcpyDeviceToHost));
  result.lines = take_printed_lines();
  return result;
}

std::string Trial::compare(const Case& test, const Outcome& outcome) {
  // The variables change after this, so a batched form with copies of them would be found out.
  gpu_.prepare(test.kernel);
  seed_ += 10;

  reset();
  launch_natively(test);
  const Result native = collect();
  require(std::ranges::count(native.words, 0U) <= std::ssize(native.words) - jobs / 2,
          "it writes next to nothing");
  require(native.lines.empty() == (std::string_view{test.name} != "prints"), "wrong printing");

  std::string verdict;
  std::uint64_t batched = 0;
  for (const Strategy strategy : {Strategy::batch, Strategy::streams, Strategy::automatic}) {
    reset();
    Queue queue{gpu_, strategy};
    const Plan plan = queue.record([&] { submit(queue, test); });
    queue.run(plan);
    queue.finish();
    const Result result = collect();
    const auto wrong = std::ranges::mismatch(result.words, native.words).in1;
    require(wrong == result.words.end(), "DIFFERENT from word " +
                                             std::to_string(wrong - result.words.begin()) + ":\n" +
                                             plan.report());
    require(result.lines == native.lines, "DIFFERENT lines printed:\n" + plan.report());
    if (strategy == Strategy::streams) {
      const bool cooperative = plan.report().find("cooperative launches") != std::string::npos;
      require(cooperative == is_cooperative(test), "wrong kind of launch:\n" + plan.report());
    }
    if (strategy != Strategy::batch) continue;
    verdict = verdict_in(plan.report());
    batched = queue.stats().batched_launches;
  }
  require(std::cmp_equal(batched, outcome.batched ? jobs : 0) &&
              verdict.find(outcome.report) != std::string::npos,
          std::string{"expected "} + (outcome.batched ? "a batch, '" : "a refusal, '") +
              std::string{outcome.report} + "', but: " + verdict);
  return verdict;
}

void Trial::fail_an_assertion(const Case& test) {
  launches_[jobs / 2].extras.job = -1;
  try {
    Queue queue{gpu_, Strategy::batch};
    submit(queue, test);
    queue.finish();
  } catch (const Error& error) {
    if (error.code() != Error::Code::device_lost) throw;
    require(std::string_view{error.what()}.find("assert") != std::string_view::npos, error.what());
    return;
  }
  throw std::runtime_error("the assertion was not reported");
}

}  // namespace corun::differential
