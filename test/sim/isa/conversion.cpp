// cvt. Values pass through a 64-bit type that holds them exactly, so they are rounded only once.
#include <cfenv>
#include <cmath>
#include <limits>

#include "isa/decoder.h"
#include "isa/float_modifiers.h"
#include "isa/lanewise.h"
#include "isa/narrow_float.h"
#include "isa/opcodes.h"

namespace sim::isa {
namespace {

Handler extend(Type type) {
  return on_integers_and_bytes(type, []<class T>(T a) { return a; });
}

Handler to_double(Type type) {
  if (type == ptx::kF16) {
    return lanewise([](uint16_t a) { return Half::widen(a); });
  }
  if (type == ptx::kBF16) {
    return lanewise([](uint16_t a) { return BFloat16::widen(a); });
  }
  return on_floats(type, []<class T>(T a) { return double{a}; });
}

Handler from_double(Type type) {
  if (type == ptx::kF16) {
    return lanewise([](double a) { return Half::narrow(a); });
  }
  if (type == ptx::kBF16) {
    return lanewise([](double a) { return BFloat16::narrow(a); });
  }
  return on_floats(type, []<class T>(double a) { return static_cast<T>(a); });
}

// Null without one of the modifiers that round to an integer.
Handler take_integer_rounding(Decoder& decoder) {
  if (decoder.take("rni")) {
    return lanewise([](double a) { return std::nearbyint(a); });
  }
  if (decoder.take("rzi")) {
    return lanewise([](double a) { return std::trunc(a); });
  }
  if (decoder.take("rmi")) {
    return lanewise([](double a) { return std::floor(a); });
  }
  if (decoder.take("rpi")) {
    return lanewise([](double a) { return std::ceil(a); });
  }
  return nullptr;
}

Slot source_as_double(Decoder& decoder, Type from, bool flushes) {
  Slot value = decoder.source(1, from);
  if (flushes && from == ptx::kF32) {
    value = decoder.compute(flush_subnormals(from), {value});
  }
  return decoder.compute(to_double(from), {value});
}

void integer_to_integer(Decoder& decoder, Type to, Type from) {
  Slot value = decoder.source(1, from);
  if (decoder.take("sat")) {
    const auto clamp = []<class T>(uint64_t a, bool is_signed) -> T {
      using Limits = std::numeric_limits<T>;
      const __int128_t exact = is_signed ? __int128_t{static_cast<int64_t>(a)} : __int128_t{a};
      return std::clamp<__int128_t>(exact, Limits::min(), Limits::max());
    };
    value = decoder.compute(extend(from), {value});
    decoder.emit(on_integers_and_bytes(to, clamp),
                 {decoder.destination(), value, decoder.constant(from.is_signed())});
    return;
  }
  if (to.bits > from.bits) {
    value = decoder.compute(extend(from), {value});
  }
  decoder.emit(extend(to), {decoder.destination(), value});
}

void integer_to_float(Decoder& decoder, Type to, Type from) {
  const std::optional<int> rounding = decoder.take_rounding();
  if (!rounding) {
    decoder.fail("needs a rounding modifier");
  }
  Slot value = decoder.source(1, from);
  if (from.bits == 64 && to != ptx::kF64) {
    // Folding the bits that a double would lose into one leaves the later rounding unchanged.
    const auto fold = []<class T>(T a) -> T {
      const bool fits = (a >> 53) == 0 || (std::is_signed_v<T> && (a >> 53) == T(-1));
      return fits || (a & 0x7ff) == 0 ? a : (a & ~T{0x7ff}) | 0x800;
    };
    const Handler handler =
        from.is_signed() ? lanewise_as<int64_t>(fold) : lanewise_as<uint64_t>(fold);
    value = decoder.compute(handler, {value});
  }
  // The sign of zero must not depend on how the host converts while it rounds downwards.
  const auto convert = []<class T>(T a) { return a == 0 ? 0.0 : static_cast<double>(a); };
  value = decoder.compute(on_integers_and_bytes(from, convert), {value});
  decoder.round_last(*rounding);
  decoder.emit(from_double(to), {decoder.destination(), value});
  decoder.round_last(*rounding);
}

void float_to_integer(Decoder& decoder, Type to, Type from) {
  const Handler rounding = take_integer_rounding(decoder);
  decoder.check(rounding != nullptr, "needs an integer rounding modifier");
  decoder.take("sat");  // These conversions always saturate.
  const auto clamp = []<class T>(double a, T for_nan) -> T {
    using Limits = std::numeric_limits<T>;
    constexpr double kEnd = 2.0 * static_cast<double>(T{1} << (Limits::digits - 1));
    if (std::isnan(a)) {
      return for_nan;
    }
    return a >= kEnd ? Limits::max() : static_cast<T>(std::max<double>(a, Limits::min()));
  };
  const uint64_t for_nan = from.bits == 64 || to.bits == 64 ? uint64_t{1} << (to.bits - 1) : 0;
  const Slot exact = source_as_double(decoder, from, decoder.take("ftz"));
  decoder.emit(
      on_integers_and_bytes(to, clamp),
      {decoder.destination(), decoder.compute(rounding, {exact}), decoder.constant(for_nan)});
}

void float_to_float(Decoder& decoder, Type to, Type from) {
  const bool flushes = decoder.take("ftz");
  const std::optional<int> rounding = decoder.take_rounding();
  decoder.check(rounding || to.bits >= from.bits, "needs a rounding modifier");
  Slot value = source_as_double(decoder, from, flushes);
  if (const Handler to_integer = to == from ? take_integer_rounding(decoder) : nullptr) {
    value = decoder.compute(to_integer, {value});
  }
  if (decoder.take("sat")) {
    value = decoder.compute(saturate(ptx::kF64), {value});
  }
  const Slot result = decoder.destination();
  decoder.emit(from_double(to), {result, value});
  decoder.round_last(rounding.value_or(FE_TONEAREST));
  if (flushes && to == ptx::kF32) {
    decoder.emit(flush_subnormals(to), {result, result});
  }
}

void convert(Decoder& decoder) {
  const Type to = decoder.take_type();
  const Type from = decoder.take_type();
  if (from.is_float()) {
    (to.is_float() ? float_to_float : float_to_integer)(decoder, to, from);
  } else {
    (to.is_float() ? integer_to_float : integer_to_integer)(decoder, to, from);
  }
}

constexpr Opcode kOpcodes[] = {{"cvt", convert}};

}  // namespace

Opcodes conversion_opcodes() { return kOpcodes; }

}  // namespace sim::isa
