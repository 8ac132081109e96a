#include "aten/tensors/narrow_types.h"

#include <cmath>

#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

constexpr int kFloatFraction = 23;
constexpr int kFloatBias = 127;
constexpr int kFloatInfinity = 0x7f800000;
constexpr int kSignOfAByte = 0x80;

// A sign, an exponent and a fraction. The codes are those of positive numbers.
struct Float8 {
  int fraction_bits;
  int bias;
  int largest;
  int overflow;
  int nan;  // in place of -0, where it is the sign alone

  // Whether a type saturates depends on PyTorch's version.
  template <class T>
  static Float8 of(int fraction_bits, int bias) {
    return {fraction_bits, bias, std::numeric_limits<T>::max().x, T(INFINITY).x, T(NAN).x};
  }

  int dropped_bits() const { return kFloatFraction - fraction_bits; }
  double smallest() const { return std::ldexp(1, 1 - bias - fraction_bits); }
  double rebias() const { return (kFloatBias - bias) << kFloatFraction; }
};

std::optional<Float8> float8_of(at::ScalarType type) {
  switch (type) {
    case at::kFloat8_e4m3fn:
      return Float8::of<c10::Float8_e4m3fn>(3, 7);
    case at::kFloat8_e5m2:
      return Float8::of<c10::Float8_e5m2>(2, 15);
    case at::kFloat8_e4m3fnuz:
      return Float8::of<c10::Float8_e4m3fnuz>(3, 8);
    case at::kFloat8_e5m2fnuz:
      return Float8::of<c10::Float8_e5m2fnuz>(2, 16);
    default:
      return std::nullopt;
  }
}

Value decoded(const Float8& format, Value code) {
  const Value size = code & (kSignOfAByte - 1);
  Value x =
      where(size < (1 << format.fraction_bits), cast(size, DType::Float32) * format.smallest(),
            bit_cast((size << format.dropped_bits()) + format.rebias(), DType::Float32));
  if (format.overflow != format.nan && format.overflow != format.largest) {
    x = where(size == format.overflow, engine::kInfinity, x);
  }
  x = where(format.nan == kSignOfAByte
                ? code == kSignOfAByte
                : size > (format.overflow == format.nan ? format.largest : format.overflow),
            engine::kNan, x);
  return copysign(x, bit_cast(code << 24, DType::Float32));
}

// To the nearest, and a tie to the even one.
Value encoded(const Float8& format, Value x) {
  const int dropped = format.dropped_bits();
  const Value size = abs(x);
  const Value bits = bit_cast(size, DType::Int32);
  const Value normal =
      (bits + ((bits >> dropped) & 1) + ((1 << (dropped - 1)) - 1 - format.rebias())) >> dropped;
  // A sum with this number has its last bit where a subnormal has.
  const Value anchor = constant(size, std::ldexp(format.smallest(), kFloatFraction));
  const Value subnormal = bit_cast(size + anchor, DType::Int32) - bit_cast(anchor, DType::Int32);
  Value code = where(size < std::ldexp(1, 1 - format.bias), subnormal,
                     minimum(normal, constant(normal, format.overflow)));
  code = where(bits > kFloatInfinity, format.nan, code);
  const Value with_sign = code | ((bit_cast(x, DType::Int32) >> 24) & kSignOfAByte);
  return format.nan == kSignOfAByte ? where(code == 0, code, with_sign) : with_sign;
}

// float8_e8m0fnu is a float's exponent alone.
Value decoded_exponent(Value code) {
  const Value half = constant(code, 1 << (kFloatFraction - 1));
  const Value bits = code << kFloatFraction;
  return bit_cast(where((code == 0) | (code == 0xff), bits | half, bits), DType::Float32);
}

Value encoded_exponent(Value x) {
  constexpr int kHalf = 1 << (kFloatFraction - 1);
  const Value bits = minimum(bit_cast(abs(x), DType::Int32),
                             engine::constant_from_bits(*x.program, DType::Int32, kFloatInfinity));
  return where(bits <= kHalf, 0, (bits + kHalf) >> kFloatFraction);
}

}  // namespace

bool is_narrow(at::ScalarType type) { return type == at::kComplexHalf || at::isFloat8Type(type); }

Value read_any(Work& work, const at::TensorBase& tensor) {
  const at::ScalarType type = tensor.scalar_type();
  if (!is_narrow(type)) {
    return work.read(tensor);
  }
  if (type == at::kComplexHalf) {
    const Value both = work.load(view_of(tensor, DType::UInt32));
    const auto part = [](Value bits) {
      return widen(bit_cast(cast(bits, DType::UInt16), DType::Float16));
    };
    const Value re = part(both);
    return with_bits_of(tensor, make_complex(re, part(both >> 16)));
  }
  const Value code = cast(work.load(view_of(tensor, DType::UInt8)), DType::Int32);
  const std::optional<Float8> format = float8_of(type);
  return with_bits_of(tensor, format ? decoded(*format, code) : decoded_exponent(code));
}

void write_any(Work& work, const at::TensorBase& tensor, Value value) {
  const at::ScalarType type = tensor.scalar_type();
  if (!is_narrow(type)) {
    work.write(tensor, value);
  } else if (type == at::kComplexHalf) {
    const Value z = with_bits_of(tensor, cast(value, DType::Complex64));
    const auto bits = [](Value part) {
      return cast(bit_cast(cast(part, DType::Float16), DType::UInt16), DType::UInt32);
    };
    const Value low = bits(real(z));
    work.store(view_of(tensor, DType::UInt32), low | (bits(imag(z)) << 16));
  } else {
    const Value x = with_bits_of(tensor, cast(value, DType::Float32));
    const std::optional<Float8> format = float8_of(type);
    work.store(view_of(tensor, DType::UInt8), format ? encoded(*format, x) : encoded_exponent(x));
  }
}

}  // namespace ext::aten
