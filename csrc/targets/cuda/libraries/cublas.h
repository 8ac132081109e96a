// Matrix products by cuBLAS, which is loaded at the first one.
#pragma once

#include "targets/cuda/libraries/driver.h"
#include "targets/ir/routines.h"

namespace ext::cuda {

// A handle for one stream of the current context: a shared one would not repeat its bits. It is
// never destroyed.
class Cublas {
 public:
  explicit Cublas(CUstream stream);
  void multiply(const Matmul& matmul) const;

 private:
  void* handle_ = nullptr;
};

// Its file. Throws if it cannot be found.
std::string describe_cublas();

}  // namespace ext::cuda
