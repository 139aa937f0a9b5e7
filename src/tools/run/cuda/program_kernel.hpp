// A kernel that the program launches, and its way to being batched.
#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/cuda/kernel.hpp"
#include "tools/run/compile_protocol.hpp"
#include "tools/run/counts.hpp"
#include "tools/run/cuda/driver.hpp"
#include "tools/run/cuda/images.hpp"

namespace corun::run::cuda {

/// One of the program's kernels, in one context. Its analysis runs on another thread, and its
/// compiler in another process. Neither calls the driver, and nothing has to wait for them.
/// The context must be current for the constructor, `advance` and `load_batched_form`.
class ProgramKernel {
 public:
  /// `handle` is a function or a CUkernel that the driver has just launched.
  explicit ProgramKernel(CUfunction handle);

  // These never change, so any thread may read them.
  CUfunction function = nullptr;
  std::shared_ptr<Image> image;  ///< It is null if the load was not seen.
  std::uint64_t name_hash = 0;
  std::vector<ptx::Parameter> parameters;
  std::size_t argument_bytes = 0;
  std::string_view why_not_held;  ///< This is empty if its launches may be held.

  /// It is true unless the analysis has shown that the kernel ends without help from other work.
  [[nodiscard]] bool may_wait() const { return may_wait_.load(std::memory_order_relaxed); }

  /// Each of these starts its step, unless that has been done.
  void analyse();
  void compile();
  [[nodiscard]] bool wants_analysis() const { return wants_analysis_; }
  [[nodiscard]] bool is_being_analysed() const { return analysis_.valid(); }
  /// Takes in what has finished. It returns whether a step is still under way.
  bool advance(const std::shared_ptr<backend::Context>& context);
  [[nodiscard]] bool is_busy() const {
    return analysis_.valid() || (answer_.valid() && !has_answer());
  }
  /// Whether the step that is under way takes only milliseconds.
  [[nodiscard]] bool ends_soon() const {
    return analysis_.valid() || (is_busy() && !*is_compiling_);
  }
  /// A load may wait for all running kernels, so call this only if none of them can wait.
  void load_batched_form(backend::Context& context);
  [[nodiscard]] bool has_batched_form() const { return has_batched_form_; }

  /// It is null if `may_wait`, and `why_in_order` then gives the reason.
  [[nodiscard]] const std::shared_ptr<backend::Kernel>& analysed() const { return analysed_; }
  [[nodiscard]] std::string_view why_in_order() const { return why_in_order_; }

  /// Counts launches. The reason must live as long as the kernel; the commonest one is reported.
  void note_batched(std::uint64_t launches);
  void note_unbatched(std::uint64_t launches, std::string_view reason);

  /// This counts the launches that were small enough to be held.
  std::uint64_t small_launches = 0;

 private:
  struct Analysis {
    backend::Source source;
    footprint::Program program;
  };

  [[nodiscard]] bool has_answer() const;
  void adopt(const std::shared_ptr<backend::Context>& context, Analysis analysis);
  void send_request(const backend::Context& context);

  std::string entry_;
  KernelCounts* counts_;
  std::vector<std::pair<std::string_view, std::uint64_t>> reasons_;  ///< The commonest is first.

  std::atomic<bool> may_wait_ = true;
  std::string_view why_in_order_ = "it is launched too seldom to be worth analysing";
  std::string problem_;  ///< This holds `why_in_order_` where that is no literal.
  bool wants_analysis_ = false;
  bool wants_batched_form_ = false;
  bool has_asked_ = false;
  bool has_batched_form_ = false;
  std::future<Analysis> analysis_;
  std::future<CompileAnswer> answer_;
  std::shared_ptr<std::atomic<bool>> is_compiling_ = std::make_shared<std::atomic<bool>>();
  std::shared_ptr<backend::Kernel> analysed_;
};

/// Starts the first thread that analyses kernels, so that the program's first launches do not have
/// to.
void prepare_analyses();

/// A kernel is analysed once it has had this many small launches.
inline constexpr std::uint64_t launches_worth_analysis = 16;

/// Work that was not batched only because a step had not finished has this reason.
inline constexpr std::string_view not_ready =
    "its analysis or its batched form was not ready yet; run the program again, since the batched "
    "form is kept";

}  // namespace corun::run::cuda
