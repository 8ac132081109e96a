// The enumerations that NVIDIA's libraries share.
#pragma once

namespace sim {

// cudaDataType_t, cublasOperation_t, cublasSideMode_t and cublasFillMode_t.
enum class Type : int { R32F = 0, R64F = 1, R16F = 2, C32F = 4, C64F = 5, R16BF = 14 };
enum class Operation : int { None = 0, Transpose = 1, ConjugateTranspose = 2 };
enum class Side : int { Left = 0, Right = 1 };
enum class Triangle : int { Lower = 0, Upper = 1 };

constexpr bool is_complex(Type type) { return type == Type::C32F || type == Type::C64F; }
constexpr Type real_of(Type type) {
  return type == Type::C32F ? Type::R32F : type == Type::C64F ? Type::R64F : type;
}
constexpr Type complex_of(Type type) {
  return type == Type::R32F ? Type::C32F : type == Type::R64F ? Type::C64F : type;
}
constexpr bool is_single_or_double(Type type) { return is_complex(complex_of(type)); }

// PyTorch's.
constexpr const char* name_of(Type type) {
  switch (type) {
    case Type::R32F:
      return "float32";
    case Type::R64F:
      return "float64";
    case Type::R16F:
      return "float16";
    case Type::C32F:
      return "complex64";
    case Type::C64F:
      return "complex128";
    default:
      return "bfloat16";
  }
}

}  // namespace sim
