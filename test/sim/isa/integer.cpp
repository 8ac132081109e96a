// Integer arithmetic.
#include <algorithm>
#include <array>

#include "isa/decoder.h"
#include "isa/lanewise.h"
#include "isa/opcodes.h"

namespace sim::isa {
namespace {

// Holds any sum or product of two T.
template <class T>
using Wide = std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>;

template <class T>
constexpr int kBits = sizeof(T) * 8;

Handler sum(Type type) {
  return on_bits(type, []<class T>(T a, T b) -> T { return a + b; });
}

Handler difference(Type type) {
  return on_bits(type, []<class T>(T a, T b) -> T { return a - b; });
}

// Emits a + b or a - b, with the carry flag going in for addc, subc and madc, and out for .cc.
void emit_accumulation(Decoder& decoder, Type type, Slot a, Slot b, bool subtract) {
  const bool carries_in = decoder.opcode().ends_with('c');
  const bool carries_out = decoder.take("cc");
  if (!carries_in && !carries_out) {
    decoder.emit(subtract ? difference(type) : sum(type), {decoder.destination(), a, b});
    return;
  }
  const Slot carry = carries_in ? decoder.carry() : decoder.constant(0);
  const Handler total = on_bits(type, []<class T>(T a, T b, bool c) -> T { return a + b + c; });
  const Handler rest = on_bits(type, []<class T>(T a, T b, bool c) -> T { return a - b - c; });
  const Slot result = decoder.compute(subtract ? rest : total, {a, b, carry});
  if (carries_out) {
    const Handler overflows = on_bits(
        type, []<class T>(T a, T b, bool c) { return (Wide<T>(a) + b + c) >> kBits<T> != 0; });
    const Handler borrows =
        on_bits(type, []<class T>(T a, T b, bool c) { return a < Wide<T>(b) + c; });
    decoder.emit(subtract ? borrows : overflows, {decoder.carry(), a, b, carry});
  }
  decoder.emit(copy_bits(), {decoder.destination(), result});
}

void add_or_subtract(Decoder& decoder) {
  const Type type = decoder.take_type();
  emit_accumulation(decoder, type, decoder.source(1, type), decoder.source(2, type),
                    decoder.opcode().starts_with("sub"));
}

Handler product(Decoder& decoder, Type type, std::string_view part) {
  if (part == "lo") {
    return on_bits(type, []<class T>(T a, T b) -> T { return a * b; });
  }
  if (part == "hi") {
    return on_integers(type, []<class T>(T a, T b) -> T { return Wide<T>(a) * b >> kBits<T>; });
  }
  decoder.check(part == "wide" && type.bits < 64, "needs .lo, .hi or, below 64 bits, .wide");
  return on_integers(type, []<class T>(T a, T b) -> uint64_t { return Wide<T>(a) * b; });
}

void multiply(Decoder& decoder) {
  const Type type = decoder.take_type();
  const std::string_view part = decoder.take_any({"lo", "hi", "wide"});
  decoder.emit_operation(product(decoder, type, part), {type, type});
}

void multiply_add(Decoder& decoder) {
  const Type type = decoder.take_type();
  const std::string_view part = decoder.take_any({"lo", "hi", "wide"});
  const Type result_type{type.kind, part == "wide" ? type.bits * 2 : type.bits};
  const Slot term = decoder.compute(product(decoder, type, part),
                                    {decoder.source(1, type), decoder.source(2, type)});
  emit_accumulation(decoder, result_type, term, decoder.source(3, result_type), false);
}

// A GPU does not trap where the host would. PTX leaves division by zero unspecified.
void divide(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto quotient = []<class T>(T a, T b) -> T {
    if (b == 0) {
      return static_cast<T>(kPoisonWord);
    }
    return std::is_signed_v<T> && b == T(-1) ? -a : a / b;
  };
  decoder.emit_operation(on_integers(type, quotient), {type, type});
}

void remainder(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto rest = []<class T>(T a, T b) -> T {
    if (b == 0) {
      return static_cast<T>(kPoisonWord);
    }
    return std::is_signed_v<T> && b == T(-1) ? 0 : a % b;
  };
  decoder.emit_operation(on_integers(type, rest), {type, type});
}

void absolute(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.emit_operation(on_signed(type, []<class T>(T a) -> T { return a < 0 ? -a : a; }), {type});
}

void negate(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.emit_operation(on_signed(type, []<class T>(T a) -> T { return -a; }), {type});
}

void minimum(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto lesser = []<class T>(T a, T b) { return std::min(a, b); };
  decoder.emit_operation(on_integers(type, lesser), {type, type});
}

void maximum(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto greater = []<class T>(T a, T b) { return std::max(a, b); };
  decoder.emit_operation(on_integers(type, greater), {type, type});
}

// Adds the products of a word's 4 bytes, or of its 2 halves, with as many of another word's bytes.
void dot_product(Decoder& decoder) {
  const int count = decoder.opcode() == "dp4a" ? 4 : 2;
  const std::string_view half = count == 2 ? decoder.take_any({"lo", "hi"}) : "lo";
  decoder.check(!half.empty(), "needs .lo or .hi");
  const auto parts_of = [&](size_t operand, int bits, int first) {
    const Type type = decoder.take_type();
    const auto part = []<class T>(T word, uint32_t start, uint32_t width) -> T {
      return static_cast<T>(static_cast<uint32_t>(word) << (32 - start - width)) >> (32 - width);
    };
    std::array<Slot, 4> parts{};
    for (int i = 0; i < count; ++i) {
      parts[i] = decoder.compute(on_integers(type, part),
                                 {decoder.source(operand, type),
                                  decoder.constant((first + i) * bits), decoder.constant(bits)});
    }
    return parts;
  };
  const auto left = parts_of(1, 32 / count, 0);
  const auto right = parts_of(2, 8, half == "hi" ? 2 : 0);
  const Handler add_product =
      lanewise([](uint32_t a, uint32_t b, uint32_t sum) { return sum + a * b; });
  Slot sum = decoder.source(3, ptx::kB32);
  for (int i = 0; i + 1 < count; ++i) {
    sum = decoder.compute(add_product, {left[i], right[i], sum});
  }
  decoder.emit(add_product, {decoder.destination(), left[count - 1], right[count - 1], sum});
}

constexpr Opcode kOpcodes[] = {
    {"add", add_or_subtract},  {"addc", add_or_subtract}, {"sub", add_or_subtract},
    {"subc", add_or_subtract}, {"mul", multiply},         {"mad", multiply_add},
    {"madc", multiply_add},    {"div", divide},           {"rem", remainder},
    {"abs", absolute},         {"neg", negate},           {"min", minimum},
    {"max", maximum},          {"dp4a", dot_product},     {"dp2a", dot_product},
};

}  // namespace

Opcodes integer_opcodes() { return kOpcodes; }

}  // namespace sim::isa
