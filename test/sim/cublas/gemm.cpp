#include "cublas/gemm.h"

#include <bit>
#include <cmath>
#include <vector>

#include "isa/narrow_float.h"

namespace sim::cublas {
namespace {

// How many products a partial sum has, where cuBLAS may round those.
constexpr int64_t kSplit = 16;

template <class T>
T multiply_add(T a, T b, T c) {
  return std::fma(a, b, c);
}

template <class T>
std::complex<T> multiply_add(std::complex<T> a, std::complex<T> b, std::complex<T> c) {
  return {std::fma(-a.imag(), b.imag(), std::fma(a.real(), b.real(), c.real())),
          std::fma(a.imag(), b.real(), std::fma(a.real(), b.imag(), c.imag()))};
}

// TF32 keeps 10 of the 23 fraction bits.
float to_tf32(float x) {
  return std::isnan(x) ? x : std::bit_cast<float>(std::bit_cast<uint32_t>(x) & ~0x1fffU);
}

template <class T>
T load(Type type, const uint8_t* memory, int64_t index) {
  if (type != Type::R16F && type != Type::R16BF) {
    return reinterpret_cast<const T*>(memory)[index];
  }
  const uint16_t bits = reinterpret_cast<const uint16_t*>(memory)[index];
  return T(type == Type::R16F ? isa::Half::widen(bits) : isa::BFloat16::widen(bits));
}

template <class T>
void store(Type type, uint8_t* memory, int64_t index, T value) {
  if (type != Type::R16F && type != Type::R16BF) {
    reinterpret_cast<T*>(memory)[index] = value;
    return;
  }
  const double real = std::real(value);
  reinterpret_cast<uint16_t*>(memory)[index] =
      type == Type::R16F ? isa::Half::narrow(real) : isa::BFloat16::narrow(real);
}

template <class T>
T rounded_to(Type type, T value) {
  T cell{};
  store(type, reinterpret_cast<uint8_t*>(&cell), 0, value);
  return load<T>(type, reinterpret_cast<uint8_t*>(&cell), 0);
}

// The element of op(X), as it enters a product.
template <class T>
T factor(const Gemm& gemm, const Matrix& x, const uint8_t* memory, int64_t batch, int64_t row,
         int64_t column) {
  const int64_t index =
      x.operation == Operation::None ? row + column * x.leading : column + row * x.leading;
  T value = load<T>(x.type, memory, batch * x.batch_stride + index);
  if constexpr (std::is_floating_point_v<T>) {
    return gemm.is_tf32 ? to_tf32(value) : value;
  } else {
    value = x.operation == Operation::ConjugateTranspose ? std::conj(value) : value;
    return gemm.is_tf32 ? T(to_tf32(value.real()), to_tf32(value.imag())) : value;
  }
}

template <class T>
T dot(const Gemm& gemm, const T* left, const T* right) {
  T sum{};
  for (int64_t i = 0; i < gemm.k; ++i) {
    sum = multiply_add(left[i], right[i], sum);
    if (gemm.reduces_precision && i % kSplit == kSplit - 1) {
      sum = rounded_to(gemm.c.type, sum);
    }
  }
  return sum;
}

template <class T>
void run_in(const Gemm& gemm, T alpha, T beta, const uint8_t* a, const uint8_t* b, uint8_t* c) {
  std::vector<T> rows(gemm.m * gemm.k);
  std::vector<T> column(gemm.k);
  for (int64_t batch = 0; batch < gemm.batches; ++batch) {
    for (int64_t i = 0; i < gemm.m * gemm.k; ++i) {
      rows[i] = factor<T>(gemm, gemm.a, a, batch, i / gemm.k, i % gemm.k);
    }
    for (int64_t j = 0; j < gemm.n; ++j) {
      for (int64_t i = 0; i < gemm.k; ++i) {
        column[i] = factor<T>(gemm, gemm.b, b, batch, i, j);
      }
      for (int64_t i = 0; i < gemm.m; ++i) {
        const int64_t index = batch * gemm.c.batch_stride + i + j * gemm.c.leading;
        const T earlier = beta == T(0) ? T(0) : beta * load<T>(gemm.c.type, c, index);
        const T product = dot(gemm, rows.data() + i * gemm.k, column.data());
        store(gemm.c.type, c, index, multiply_add(alpha, product, earlier));
      }
    }
  }
}

}  // namespace

void run(const Gemm& gemm, const uint8_t* a, const uint8_t* b, uint8_t* c) {
  switch (gemm.c.type) {
    case Type::C64F:
      return run_in<std::complex<double>>(gemm, gemm.alpha, gemm.beta, a, b, c);
    case Type::C32F:
      return run_in(gemm, std::complex<float>(gemm.alpha), std::complex<float>(gemm.beta), a, b, c);
    case Type::R64F:
      return run_in<double>(gemm, gemm.alpha.real(), gemm.beta.real(), a, b, c);
    default:
      return run_in<float>(gemm, gemm.alpha.real(), gemm.beta.real(), a, b, c);
  }
}

}  // namespace sim::cublas
