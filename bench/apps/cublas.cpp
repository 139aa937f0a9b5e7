// 256 requests of 8 to 64 rows are each prepared by a kernel, multiplied by one matrix in one
// cuBLAS call, and each finished by a kernel.

#include <cublas_v2.h>

#include <random>
#include <string>
#include <vector>

#include "bench/apps/app.hpp"
#include "bench/apps/kernels.hpp"
#include "support/shared_library.hpp"

namespace corun::bench::apps {
namespace {

/// Loaded only for this workload, since it is large and the others run without it.
struct Cublas {
  SharedLibrary library{"cuBLAS",
                        {"libcublas.so." + std::to_string(CUBLAS_VER_MAJOR), CORUN_CUBLAS_PATH},
                        Error::Code::no_device};
  CORUN_IMPORT(cublasCreate_v2);
  CORUN_IMPORT(cublasDestroy_v2);
  CORUN_IMPORT(cublasSetStream_v2);
  CORUN_IMPORT(cublasSetWorkspace_v2);
  CORUN_IMPORT(cublasSgemm_v2);

  static void check(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error{text("cuBLAS gave ", status)};
  }
};

class AroundCublas final : public AppOf<AroundCublas> {
 public:
  AroundCublas() {
    std::mt19937 random{1};
    for (int i = 0; i < 256; ++i) {
      const int rows = 8 + static_cast<int>(random() % 57);
      requests_.push_back({memory.alloc<float>(size_of(rows)), memory.alloc<float>(size_of(rows)),
                           rows, size_of(rows_)});
      rows_ += rows;
    }
    gathered_ = memory.alloc<float>(size_of(rows_));
    product_ = memory.alloc<float>(size_of(rows_));
    for (const Request& request : requests_) {
      memory.start_piece(gathered_ + request.first);
      memory.start_piece(product_ + request.first);
    }
    Cublas::check(cublas_.cublasCreate_v2(&handle_));
  }
  AroundCublas(const AroundCublas&) = delete;
  AroundCublas& operator=(const AroundCublas&) = delete;
  ~AroundCublas() override { cublas_.cublasDestroy_v2(handle_); }

  void vary(unsigned seed) override { rate_ = 0.1F + static_cast<float>(seed % 64) / 640; }

  template <class To>
  void calls(To& to) const {
    constexpr dim3 block{32, 8};
    for (const Request& r : requests_) {
      to.launch(diffuse, covering(features, r.rows, block), block, in(r.input, size_of(r.rows)),
                out(gathered_ + r.first, size_of(r.rows)), features, r.rows, rate_);
    }
    to.call([this](cudaStream_t stream) { multiply(stream); }, in(weights_, size_of(features)),
            in(gathered_, size_of(rows_)), out(product_, size_of(rows_)));
    for (const Request& r : requests_) {
      to.launch(edges, covering(features, r.rows, block), block,
                in(product_ + r.first, size_of(r.rows)), out(r.output, size_of(r.rows)), features,
                r.rows);
    }
  }

 private:
  static constexpr int features = 256;
  static constexpr std::size_t workspace_bytes = 32 << 20;

  struct Request {
    const float* input;
    float* output;
    int rows;
    std::size_t first;
  };

  static std::size_t size_of(int rows) { return static_cast<std::size_t>(rows) * features; }

  // With a workspace of its own, cuBLAS gives the same bits on any stream, and can be captured.
  void multiply(cudaStream_t stream) const {
    const float one = 1;
    const float zero = 0;
    Cublas::check(cublas_.cublasSetStream_v2(handle_, stream));
    Cublas::check(cublas_.cublasSetWorkspace_v2(handle_, workspace_.get(), workspace_bytes));
    Cublas::check(cublas_.cublasSgemm_v2(handle_, CUBLAS_OP_N, CUBLAS_OP_N, features, rows_,
                                         features, &one, weights_, features, gathered_, features,
                                         &zero, product_, features));
  }

  Cublas cublas_;
  cublasHandle_t handle_ = nullptr;
  cuda::DeviceMemory workspace_ = cuda::allocate(workspace_bytes);
  const float* weights_ = memory.alloc<float>(size_of(features));
  std::vector<Request> requests_;
  int rows_ = 0;
  float* gathered_ = nullptr;
  float* product_ = nullptr;
  float rate_ = 0;
};

}  // namespace

std::unique_ptr<App> around_cublas() { return std::make_unique<AroundCublas>(); }

}  // namespace corun::bench::apps
