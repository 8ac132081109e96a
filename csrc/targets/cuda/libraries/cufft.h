// Fourier transforms by cuFFT, which is loaded at the first one.
#pragma once

#include <memory>

#include "targets/cuda/libraries/driver.h"
#include "targets/cuda/libraries/dtypes.h"
#include "targets/ir/cache.h"

namespace ext::cuda {

// Between two contiguous arrays that are aligned as complex numbers, and without a scale. A
// transform to a real signal destroys its input.
struct DenseTransform {
  DType input_dtype;
  DType output_dtype;
  bool is_forward;
  int rank;
  std::array<int64_t, Fourier::kMaxRank> lengths;
  int64_t batch;
  std::byte* input;
  std::byte* output;
};

// The plans of one context. It takes no lock.
class Cufft {
 public:
  void transform(CUstream stream, const DenseTransform& transform, TakeScratch take_scratch);

 private:
  struct Plan {
    Plan();
    Plan(const Plan&) = delete;
    Plan& operator=(const Plan&) = delete;
    ~Plan();

    int handle = 0;
    size_t work_bytes = 0;
  };

  // Each holds tables in the GPU's memory, and takes milliseconds to make.
  static constexpr size_t kPlansToKeep = 256;
  Cache<std::unique_ptr<Plan>> plans_{kPlansToKeep};
};

// Its file. Throws if it cannot be found.
std::string describe_cufft();

}  // namespace ext::cuda
