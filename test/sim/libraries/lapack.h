// The stand-ins leave linear algebra to the LAPACK inside PyTorch, which the process has loaded.
#pragma once

#include <dlfcn.h>

#include <complex>
#include <cstring>

#include "driver/library_api.h"
#include "libraries/types.h"

namespace sim {

// Matrices by columns in the device's memory. As a pointer in a kernel it is `at(reach)`.
struct DeviceMatrix {
  const char* name;
  const void* pointer;
  Type type;
  int rows;
  int columns = 1;
  int leading = rows;

  uint64_t element_bytes() const {
    return (real_of(type) == Type::R32F ? 4 : 8) * (is_complex(type) ? 2 : 1);
  }
  bool is_well_formed() const {
    return is_single_or_double(type) && rows >= 0 && columns >= 0 && leading >= std::max(rows, 1) &&
           pointer != nullptr && reinterpret_cast<uint64_t>(pointer) % element_bytes() == 0;
  }
  // A routine on a batch of these, which it reads and writes.
  LibraryCall in_call(const char* routine, int64_t batch) const {
    return {routine,
            {name_of(type)},
            {batch, rows, columns},
            2 * element_bytes() * batch * rows * columns};
  }
  // Of a batch whose matrices follow one another.
  uint8_t* at(const Reach& reach, int64_t index = 0) const {
    const uint64_t count = rows == 0 || columns == 0 ? 0 : int64_t{leading} * (columns - 1) + rows;
    return reach({name,
                  reinterpret_cast<uint64_t>(pointer) + index * leading * columns * element_bytes(),
                  count * element_bytes()});
  }
  // Of a batch whose `pointer` is an array of pointers.
  uint8_t* through(const Reach& reach, int64_t index) const {
    DeviceMatrix one = *this;
    std::memcpy(static_cast<void*>(&one.pointer),
                reach({name, reinterpret_cast<uint64_t>(pointer) + 8 * index, 8}), 8);
    return one.at(reach);
  }
};

inline int* integers_at(const Reach& reach, const char* name, const int* pointer, int64_t count) {
  return reinterpret_cast<int*>(
      reach({name, reinterpret_cast<uint64_t>(pointer), static_cast<uint64_t>(4 * count)}));
}

// Calls `visit` with a zero of the type.
void with_type(Type type, auto visit) {
  switch (type) {
    case Type::R32F:
      return visit(0.0F);
    case Type::R64F:
      return visit(0.0);
    case Type::C32F:
      return visit(std::complex<float>());
    default:
      return visit(std::complex<double>());
  }
}

// The routine of this name after the type's letter. Fortran takes numbers by address.
template <class... Arguments>
void lapack(Type type, const std::string& name, Arguments... arguments) {
  const char letter = "sdcz"[(is_complex(type) ? 2 : 0) + (real_of(type) == Type::R64F ? 1 : 0)];
  static void* const library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  void* const routine =
      library != nullptr ? dlsym(library, (letter + name + "_").c_str()) : nullptr;
  if (routine == nullptr) {
    throw Fault(Status::LaunchFailed, "this stand-in needs PyTorch's LAPACK, for " + name);
  }
  const auto address = []<class T>(T& argument) -> const void* {
    if constexpr (std::is_pointer_v<T>) {
      return argument;
    } else {
      return &argument;
    }
  };
  reinterpret_cast<void (*)(decltype(address(arguments))...)>(routine)(address(arguments)...);
}

inline char letter_of(Operation operation) { return "NTC"[static_cast<int>(operation)]; }
inline char letter_of(Side side) { return side == Side::Left ? 'L' : 'R'; }
inline char letter_of(Triangle triangle) { return triangle == Triangle::Lower ? 'L' : 'U'; }

inline bool is_known(Operation x) {
  return x >= Operation::None && x <= Operation::ConjugateTranspose;
}
inline bool is_known(Side x) { return x == Side::Left || x == Side::Right; }
inline bool is_known(Triangle x) { return x == Triangle::Lower || x == Triangle::Upper; }

// getrf, which without pivots swaps no rows.
inline void factor_lu(const DeviceMatrix& shape, uint8_t* memory, int* pivots, int* info) {
  if (pivots != nullptr) {
    lapack(shape.type, "getrf", shape.rows, shape.columns, memory, shape.leading, pivots, info);
    return;
  }
  with_type(shape.type, [&]<class T>(T zero) {
    const auto a = [&](int i, int j) -> T& {
      return reinterpret_cast<T*>(memory)[i + int64_t{j} * shape.leading];
    };
    *info = 0;
    for (int k = 0; k < std::min(shape.rows, shape.columns); ++k) {
      *info = *info == 0 && a(k, k) == zero ? k + 1 : *info;
      for (int i = k + 1; i < shape.rows; ++i) {
        a(i, k) /= a(k, k);
        for (int j = k + 1; j < shape.columns; ++j) {
          a(i, j) -= a(i, k) * a(k, j);
        }
      }
    }
  });
}

}  // namespace sim

// DEFINE(letter, type, orgqr's name, ormqr's name)
#define SIM_FOR_EACH_TYPE(DEFINE)     \
  DEFINE(S, Type::R32F, orgqr, ormqr) \
  DEFINE(D, Type::R64F, orgqr, ormqr) \
  DEFINE(C, Type::C32F, ungqr, unmqr) \
  DEFINE(Z, Type::C64F, ungqr, unmqr)
