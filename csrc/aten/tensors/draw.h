// Each random element is a formula of Philox at the generator's offset plus the element's row-major
// position, so the stream depends on neither the target nor the layout, and it fuses.
#pragma once

#include <cmath>
#include <numbers>

#include "aten/support/work.h"
#include "runtime/generator.h"

namespace ext::aten {

using Generator = std::optional<at::Generator>;

class Draw : public Work {
 public:
  Draw(const at::TensorBase& out, Generator generator, Dtypes accepted, const char* op)
      : Work(out), out_(out), generator_(std::move(generator)) {
    check_dtype(op, accepted, out.scalar_type());
  }

  // Double for double, and float for everything else.
  DType real_type() const {
    return out_.scalar_type() == at::kDouble ? DType::Float64 : DType::Float32;
  }
  void finish(Value result) { submit(out_, result); }

  // Each call gives 64 new bits.
  Value bits() {
    const auto [seed, offset] =
        runtime::advance_generator(generator_, out_.device().index(), out_.numel());
    const Value counter = cast(position(), DType::UInt64) + constant(DType::UInt64, offset);
    return apply(Op::Philox, {counter, constant(DType::UInt64, seed)});
  }

  // In [0, 1): the high 24 or 53 bits.
  Value fraction(DType dtype) {
    return dtype == DType::Float32 ? scaled(bits(), 24) : scaled(bits(), 53);
  }

  // A double in (0, 1), whose logarithm is finite and not zero.
  Value open_fraction() { return scaled(bits(), 52) + 0x1p-53; }

  // By the transform of Box and Muller.
  Value normal() {
    const auto from = [](Value radial, Value turns) {
      const Value radius = apply(Op::Sqrt, {log(radial) * -2});
      return radius * apply(Op::Cos, {turns * (2 * std::numbers::pi)});
    };
    if (real_type() == DType::Float64) {
      const Value radial = open_fraction();
      return from(radial, fraction(DType::Float64));
    }
    const Value both = bits();
    const Value radial = scaled(cast(both, DType::UInt32), 31) + 0x1p-32;
    return from(radial, scaled(both, 24));
  }

  // From `base` up to `base + range`, where a range of 0 stands for 2^64.
  Value whole_number(int64_t base, uint64_t range) {
    Value number = bits();
    const Value size = constant(DType::UInt64, range);
    if ((range & (range - 1)) == 0) {
      number = number & (size - 1);
    } else if (range < UINT32_MAX) {
      // The high word of the 128-bit product, which needs no division.
      const Value carry = ((number & UINT32_MAX) * size) >> 32;
      number = mul_add(number >> 32, size, carry) >> 32;
    } else {
      number = apply(Op::Fmod, {number, size});
    }
    return cast(number, DType::Int64) + integer(base);
  }

 private:
  // The word's high bits, as a fraction: a float for up to 31 of them, else a double.
  static Value scaled(Value word, int kept) {
    const bool is_wide = kept > 31;
    const Value whole =
        cast(word >> (8 * size_of(word.dtype) - kept), is_wide ? DType::Int64 : DType::Int32);
    return cast(whole, is_wide ? DType::Float64 : DType::Float32) * std::ldexp(1, -kept);
  }

  const at::TensorBase& out_;
  Generator generator_;
};

}  // namespace ext::aten
