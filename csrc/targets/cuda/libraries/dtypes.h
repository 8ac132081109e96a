// How NVIDIA's libraries tell dtypes apart: by a constant, or by a letter in a function's name.
#pragma once

#include <c10/util/FunctionRef.h>

#include "targets/cuda/libraries/declarations.h"
#include "targets/ir/program.h"
#include "targets/support/shared_library.h"

namespace ext::cuda {

// Gives memory of the GPU that lasts for the present kernel.
using TakeScratch = c10::function_ref<std::byte*(size_t bytes)>;

constexpr bool is_single(DType dtype) {
  return dtype == DType::Float32 || dtype == DType::Complex64;
}
constexpr DType real_of(DType dtype) { return is_single(dtype) ? DType::Float32 : DType::Float64; }
constexpr DType complex_of(DType dtype) {
  return is_single(dtype) ? DType::Complex64 : DType::Complex128;
}

constexpr int data_type_of(DType dtype) {
  switch (dtype) {
    case DType::Float32:
      return data_types::kReal32;
    case DType::Float64:
      return data_types::kReal64;
    case DType::Float16:
      return data_types::kReal16;
    case DType::Complex64:
      return data_types::kComplex32;
    case DType::Complex128:
      return data_types::kComplex64;
    default:
      return data_types::kBrain16;
  }
}

template <class Function>
class ForEachDtype {
 public:
  void bind(const SharedLibrary& library, const std::string& prefix, const char* for_reals,
            const char* for_complex, const char* title) {
    for (int i = 0; i < 4; ++i) {
      const std::string name = prefix + "SDCZ"[i] + (i < 2 ? for_reals : for_complex);
      library.bind(functions_[i], name.c_str(), title);
    }
  }

  Function* operator[](DType dtype) const {
    return functions_[(is_complex(dtype) ? 2 : 0) + (is_single(dtype) ? 0 : 1)];
  }

 private:
  std::array<Function*, 4> functions_{};
};

}  // namespace ext::cuda
