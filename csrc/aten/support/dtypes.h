// ATen's dtypes and numbers in the engine's terms.
#pragma once

#include <ATen/core/TensorBase.h>
#include <c10/core/Scalar.h>

#include "targets/ir/program.h"

namespace ext::aten {

// Whether kernels compute in this dtype. The others can be stored, copied and fall back.
bool is_native(at::ScalarType type);
DType to_dtype(at::ScalarType type);
// Of 1, 2, 4 or 8 bytes.
DType integer_of_size(int bytes, bool is_signed);

// What formulas on the tensor are computed in: double for double, and float for everything else.
inline at::ScalarType real_type_for(const at::TensorBase& tensor) {
  return tensor.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
}

// The dtypes that an operator is defined for.
enum class Dtypes {
  All,
  Real,        // all but complex
  Numbers,     // all but bool
  NoBool,      // integers and floating point
  NoFloating,  // bool and integers
  Inexact,     // floating point and complex
  Floating,
  Integers,
};

// Throws what CPU's dispatch throws for a dtype that an operator lacks.
void check_dtype(const char* op, Dtypes accepted, at::ScalarType type);

// A number as the bits of a real dtype. Throws if it does not fit, as CPU does for Scalar
// arguments.
uint64_t checked_bits(const at::Scalar& number, at::ScalarType type);
// The same conversion as a cast of a tensor's element: it wraps or overflows to infinity.
uint64_t cast_bits(const at::Scalar& number, at::ScalarType type);
// The value of a CPU tensor of one element.
at::Scalar element_of(const at::TensorBase& tensor);

}  // namespace ext::aten
