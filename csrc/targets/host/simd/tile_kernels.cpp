// Looks up one instruction set's loops by dtype.
#include "targets/host/simd/dispatch.h"
#include "targets/host/simd/map_loops.h"
#include "targets/host/simd/reduce_loops.h"

namespace ext::host::EXT_ISA {
namespace {

TileLoop find_math(Op op, DType dtype) {
  if (is_complex(dtype) || op == Op::MakeComplex) {
    return dtype == DType::Complex64 || dtype == DType::Float32 ? complex_loop_of<float>(op)
                                                                : complex_loop_of<double>(op);
  }
  return with_real_type(dtype, [&]<class T>(T) { return math_loop_of<T>(op); });
}

TileLoop find_cast(DType from, DType to) {
  if (from == to && is_half(from)) {
    return cast_loop<math::UInt16, math::UInt16>;
  }
  if (is_complex(from)) {
    return from == DType::Complex64 ? cast_loop<math::UInt64, math::UInt64>
                                    : cast_loop<math::Complex128, math::Complex128>;
  }
  if (from == DType::Float16) {
    return block_loop<float, uint16_t, widen_float16>;
  }
  if (from == DType::BFloat16) {
    return cast_loop<float, math::BFloat16>;
  }
  return with_real_type(from, [&]<class T>(T) { return cast_loop_from<T>(to); });
}

void count(int64_t* out, int64_t first, int64_t step, int blocks) {
  int64_t next = first;
#pragma omp simd linear(next : step)
  for (int i = 0; i < blocks * kBlock; ++i) {
    out[i] = next;
    next += step;
  }
}

ReduceLoops find_reduce(Reducer reducer, DType dtype) {
  return with_type(dtype, [&]<class T>(T) { return reduce_loops_of<T>(reducer); });
}

#ifdef __aarch64__
constexpr const char* kName = "neon";  // which is that processor's baseline
#else
constexpr const char* kName = C10_STRINGIZE(EXT_ISA);
#endif

}  // namespace

const TileKernels kTileKernels{kName, find_math, find_cast, find_reduce, count};

}  // namespace ext::host::EXT_ISA
