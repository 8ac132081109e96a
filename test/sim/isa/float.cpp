// Floating-point arithmetic. Approximate instructions give the rounded exact result, which is
// within their error bounds but not always what a GPU gives.
#include <cfenv>
#include <cmath>
#include <limits>

#include "isa/decoder.h"
#include "isa/float_modifiers.h"
#include "isa/lanewise.h"
#include "isa/opcodes.h"

namespace sim::isa {
namespace {

// Emits an operation on `arity` sources, between the steps that .ftz and .sat ask for.
void emit_float(Decoder& decoder, Type type, Handler handler, size_t arity,
                int rounding = FE_TONEAREST) {
  const bool flushes = decoder.take("ftz");
  const Slot result = decoder.destination();
  decltype(Instruction::slots) slots = {result};
  for (size_t index = 1; index <= arity; ++index) {
    const Slot source = decoder.source(index, type);
    slots[index] = flushes ? decoder.compute(flush_subnormals(type), {source}) : source;
  }
  decoder.emit(handler, {}).slots = slots;
  decoder.round_last(rounding);
  if (flushes) {
    decoder.emit(flush_subnormals(type), {result, result});
  }
  if (decoder.take("sat")) {
    decoder.emit(saturate(type), {result, result});
  }
}

// For operations whose rounding modifier may be left out.
void emit_rounded(Decoder& decoder, size_t arity, auto function) {
  const Type type = decoder.take_type();
  const int rounding = decoder.take_rounding().value_or(FE_TONEAREST);
  emit_float(decoder, type, on_floats(type, function), arity, rounding);
}

int required_rounding(Decoder& decoder) {
  const std::optional<int> rounding = decoder.take_rounding();
  if (!rounding) {
    decoder.fail("needs a rounding modifier");
  }
  return *rounding;
}

int rounding_unless_approximate(Decoder& decoder) {
  return decoder.take("approx") ? FE_TONEAREST : required_rounding(decoder);
}

void add(Decoder& decoder) {
  emit_rounded(decoder, 2, []<class T>(T a, T b) { return a + b; });
}

void subtract(Decoder& decoder) {
  emit_rounded(decoder, 2, []<class T>(T a, T b) { return a - b; });
}

void multiply(Decoder& decoder) {
  emit_rounded(decoder, 2, []<class T>(T a, T b) { return a * b; });
}

void fused_multiply_add(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto fused = []<class T>(T a, T b, T c) { return std::fma(a, b, c); };
  emit_float(decoder, type, on_floats(type, fused), 3, required_rounding(decoder));
}

void divide(Decoder& decoder) {
  const Type type = decoder.take_type();
  if (type == ptx::kF32 && decoder.take("approx")) {
    // This form multiplies by a reciprocal, which is zero for the largest divisors.
    const auto quotient = [](float a, float b) {
      return std::abs(b) > 0x1p126F ? a * std::copysign(0.0F, b) : a / b;
    };
    emit_float(decoder, type, lanewise(quotient), 2);
    return;
  }
  const int rounding = decoder.take("full") ? FE_TONEAREST : required_rounding(decoder);
  emit_float(decoder, type, on_floats(type, []<class T>(T a, T b) { return a / b; }), 2, rounding);
}

void square_root(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto root = []<class T>(T a) { return std::sqrt(a); };
  emit_float(decoder, type, on_floats(type, root), 1, rounding_unless_approximate(decoder));
}

// The .approx.ftz.f64 forms read and write only the upper half of a double.
void emit_on_upper_half(Decoder& decoder, Handler handler) {
  const Handler upper_half = lanewise([](double a) {
    return std::isnan(a) ? 0x7fffffff00000000 : to_bits(flushed(a)) & 0xffffffff00000000;
  });
  const Slot source = decoder.compute(upper_half, {decoder.source(1, ptx::kF64)});
  decoder.emit(upper_half, {decoder.destination(), decoder.compute(handler, {source})});
}

void reciprocal(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler handler = on_floats(type, []<class T>(T a) { return 1 / a; });
  if (type == ptx::kF64 && decoder.take("approx")) {
    decoder.check(decoder.take("ftz"), "needs .ftz");
    emit_on_upper_half(decoder, handler);
  } else {
    emit_float(decoder, type, handler, 1, rounding_unless_approximate(decoder));
  }
}

void reciprocal_square_root(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler handler =
      on_floats(type, []<class T>(T a) -> T { return 1 / std::sqrt(double{a}); });
  decoder.check(decoder.take("approx"), "needs .approx");
  if (type == ptx::kF64 && decoder.take("ftz")) {
    emit_on_upper_half(decoder, handler);
  } else {
    emit_float(decoder, type, handler, 1);
  }
}

template <float (*function)(float)>
void approximate(Decoder& decoder) {
  decoder.check(decoder.take("approx") && decoder.take("f32"), "needs .approx.f32");
  emit_float(decoder, ptx::kF32, lanewise([](float a) { return function(a); }), 1);
}

void absolute(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto magnitude = []<class T>(T a) { return std::isnan(a) ? a : std::abs(a); };
  emit_float(decoder, type, on_floats(type, magnitude), 1);
}

void negate(Decoder& decoder) {
  const Type type = decoder.take_type();
  emit_float(decoder, type, on_floats(type, []<class T>(T a) { return -a; }), 1);
}

// The sign comes first, unlike in C.
void copy_sign(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto combine = []<class T>(T sign, T magnitude) -> T {
    constexpr T kSignBit = T{1} << (sizeof(T) * 8 - 1);
    return (sign & kSignBit) | (magnitude & ~kSignBit);
  };
  decoder.emit_operation(on_bits(type, combine), {type, type});
}

// -0 is less than +0. One NaN operand is ignored, unless .NaN says otherwise.
template <bool is_minimum, bool propagates_nan>
Handler extremum(Type type) {
  return on_floats(type, []<class T>(T a, T b) {
    if (std::isnan(a)) {
      return propagates_nan ? a : b;
    }
    if (std::isnan(b)) {
      return propagates_nan ? b : a;
    }
    const bool a_is_less = a == b ? std::signbit(a) : a < b;
    return a_is_less == is_minimum ? a : b;
  });
}

template <bool is_minimum>
void minimum_or_maximum(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler handler =
      decoder.take("NaN") ? extremum<is_minimum, true>(type) : extremum<is_minimum, false>(type);
  emit_float(decoder, type, handler, 2);
}

constexpr Opcode kOpcodes[] = {
    {"fma", fused_multiply_add},
    {"mad", fused_multiply_add},
    {"add", add},
    {"sub", subtract},
    {"mul", multiply},
    {"div", divide},
    {"sqrt", square_root},
    {"rcp", reciprocal},
    {"rsqrt", reciprocal_square_root},
    {"ex2", approximate<exp2f>},
    {"lg2", approximate<log2f>},
    {"sin", approximate<sinf>},
    {"cos", approximate<cosf>},
    {"tanh", approximate<tanhf>},
    {"abs", absolute},
    {"neg", negate},
    {"copysign", copy_sign},
    {"min", minimum_or_maximum<true>},
    {"max", minimum_or_maximum<false>},
};

}  // namespace

Opcodes float_opcodes() { return kOpcodes; }

}  // namespace sim::isa
