// CUDASTF with what its documentation recommends for speed: tokens in place of logical data,
// `cuda_kernel` tasks, and one resources handle, which keeps its streams and caches its graphs.

#include <cuda/experimental/stf.cuh>

#include <optional>

#include "bench/cuda/api.hpp"
#include "bench/peers/peers.hpp"

namespace corun::bench::apps {
namespace {

namespace stf = ::cuda::experimental::stf;

template <class Context>
class StfPlayer : public Player {
 public:
  void prepare(const Script& script) override {
    context_.emplace(stream_.get(), resources_);
    while (tokens_.size() < script.tokens) tokens_.push_back(context_->token());
  }

  void submit(const Script& script) override {
    add_tasks(script);
    context_->finalize();
  }

  void wait() override { cuda::synchronize(stream_); }

  void clean_up() override {
    tokens_.clear();
    context_.reset();
  }

 protected:
  void add_tasks(const Script& script) {
    std::vector<bool> written(tokens_.size());
    const auto declare = [&](auto& task, const Operation& operation) {
      for (const auto [index, writes] : operation.touches) {
        // A token cannot be read before it is written.
        if (!written[index]) {
          task.add_deps(tokens_[index].write());
        } else if (writes) {
          task.add_deps(tokens_[index].rw());
        } else {
          task.add_deps(tokens_[index].read());
        }
        written[index] = true;
      }
    };
    for (const Operation& operation : script.operations) {
      if (operation.kind == Operation::Kind::launch) {
        auto task = context_->cuda_kernel();
        declare(task, operation);
        auto pointers = operation.argument_pointers();
        stf::cuda_kernel_desc kernel;
        kernel.configure_raw(static_cast<const void*>(operation.kernel), operation.grid,
                             operation.block, 0, pointers.size(),
                             const_cast<const void**>(pointers.data()));
        task.start().add_kernel_desc(std::move(kernel)).end();
      } else {
        auto task = context_->task();
        declare(task, operation);
        task->*[&](cudaStream_t stream) { operation.enqueue(stream); };
      }
    }
  }

  cuda::Stream stream_ = cuda::make_stream();
  stf::async_resources_handle resources_;
  std::optional<Context> context_;
  std::vector<stf::token> tokens_;
};

class StfReplayer final : public StfPlayer<stf::graph_ctx> {
 public:
  void submit(const Script& script) override {
    if (!executable_) {
      add_tasks(script);
      executable_ = context_->instantiate();
      context_->finalize();
      return;
    }
    cuda::check(cudaGraphLaunch(*executable_, stream_.get()), "cudaGraphLaunch");
  }

 private:
  std::shared_ptr<cudaGraphExec_t> executable_;
};

}  // namespace

void add_cudastf(std::vector<Way>& ways, const Stage& stage) {
  ways.push_back(way_of("cudastf_streams", Group::peer, stage,
                        std::make_shared<StfPlayer<stf::stream_ctx>>()));
  ways.push_back(
      way_of("cudastf_graphs", Group::peer, stage, std::make_shared<StfPlayer<stf::graph_ctx>>()));
  if (!stage.is_steady) return;
  ways.push_back(
      way_of("cudastf_replay", Group::peer_replay, stage, std::make_shared<StfReplayer>()));
}

}  // namespace corun::bench::apps
