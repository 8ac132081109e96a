// Logic, shifts and bit fields.
#include <algorithm>
#include <bit>

#include "isa/decoder.h"
#include "isa/lanewise.h"
#include "isa/opcodes.h"

namespace sim::isa {
namespace {

using ptx::kB32;

template <class T>
constexpr uint32_t kBits = sizeof(T) * 8;

uint64_t low_bits(uint32_t count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

// Readers ignore the bits above their type, so one handler serves every width, and predicates.
void bitwise_and(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.emit_operation(lanewise([](uint64_t a, uint64_t b) { return a & b; }), {type, type});
}

void bitwise_or(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.emit_operation(lanewise([](uint64_t a, uint64_t b) { return a | b; }), {type, type});
}

void bitwise_xor(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.emit_operation(lanewise([](uint64_t a, uint64_t b) { return a ^ b; }), {type, type});
}

void bitwise_not(Decoder& decoder) {
  decoder.emit_operation(lanewise([](uint64_t a) { return ~a; }), {decoder.take_type()});
}

void look_up_table(Decoder& decoder) {
  decoder.check(decoder.take("b32"), "needs .b32");
  const auto apply = [](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
    uint32_t result = 0;
    for (int row = 0; row < 8; ++row) {
      if ((table >> row & 1) != 0) {
        result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
      }
    }
    return result;
  };
  decoder.emit_operation(lanewise(apply), {kB32, kB32, kB32, kB32});
}

// Shift amounts beyond the width are clamped to it.
void shift_left(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto shift = []<class T>(T a, uint32_t by) -> T { return by < kBits<T> ? a << by : 0; };
  decoder.emit_operation(on_bits(type, shift), {type, kB32});
}

void shift_right(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto shift = []<class T>(T a, uint32_t by) -> T {
    return by < kBits<T> ? a >> by : a >> (kBits<T> - 1) >> 1;
  };
  decoder.emit_operation(on_integers(type, shift), {type, kB32});
}

void funnel_shift(Decoder& decoder) {
  const std::string_view direction = decoder.take_any({"l", "r"});
  const std::string_view mode = decoder.take_any({"wrap", "clamp"});
  decoder.check(decoder.take("b32") && !direction.empty() && !mode.empty(), "missing modifier");
  const Handler wrap = lanewise([](uint32_t by) { return by % 32; });
  const Handler clamp = lanewise([](uint32_t by) { return std::min(by, 32U); });
  const Slot amount = decoder.compute(mode == "wrap" ? wrap : clamp, {decoder.source(3, kB32)});
  const Handler left = lanewise(
      [](uint32_t low, uint64_t high, uint32_t by) { return (high << 32 | low) << by >> 32; });
  const Handler right =
      lanewise([](uint32_t low, uint64_t high, uint32_t by) { return (high << 32 | low) >> by; });
  decoder.emit(direction == "l" ? left : right,
               {decoder.destination(), decoder.source(1, kB32), decoder.source(2, kB32), amount});
}

void permute_bytes(Decoder& decoder) {
  decoder.check(decoder.take("b32"), "needs .b32");
  const auto permute = [](uint32_t low, uint64_t high, uint32_t selectors) {
    uint32_t result = 0;
    for (int position = 0; position < 4; ++position) {
      const uint32_t selector = selectors >> (4 * position);
      const auto byte = static_cast<int8_t>((high << 32 | low) >> (8 * (selector & 7)));
      const bool spreads_sign = (selector & 8) != 0;
      result |= uint32_t{static_cast<uint8_t>(spreads_sign ? byte >> 7 : byte)} << (8 * position);
    }
    return result;
  };
  decoder.emit_operation(lanewise(permute), {kB32, kB32, kB32});
}

void extract_field(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto extract = []<class T>(T a, uint8_t start, uint8_t length) -> T {
    if (length == 0) {
      return 0;
    }
    // The shift extends `a`, which supplies the part of a field that lies beyond its top.
    const uint64_t field = start < kBits<T> ? a >> start : a >> (kBits<T> - 1) >> 1;
    const int unused = 64 - std::min<int>(length, 64);
    using Extended = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    return static_cast<Extended>(field << unused) >> unused;
  };
  decoder.emit_operation(on_integers(type, extract), {type, kB32, kB32});
}

void insert_field(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto insert = [](uint64_t field, uint64_t base, uint8_t start, uint8_t length) {
    if (start >= 64) {
      return base;
    }
    const uint64_t mask = low_bits(length) << start;
    return (base & ~mask) | (field << start & mask);
  };
  decoder.emit_operation(lanewise(insert), {type, type, kB32, kB32});
}

void count_leading_zeros(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.emit_operation(on_bits(type, []<class T>(T a) { return std::countl_zero(a); }), {type});
}

void count_ones(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.emit_operation(on_bits(type, []<class T>(T a) { return std::popcount(a); }), {type});
}

void reverse_bits(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto reverse = []<class T>(T a) {
    T result = 0;
    for (uint32_t bit = 0; bit < kBits<T>; ++bit) {
      result = result << 1 | (a >> bit & 1);
    }
    return result;
  };
  decoder.emit_operation(on_bits(type, reverse), {type});
}

// Finds the highest bit that differs from the sign, or gives -1.
void find_highest_bit(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto find = []<class T>(T a, bool as_shift) -> int32_t {
    const std::make_unsigned_t<T> magnitude = std::cmp_less(a, 0) ? ~a : a;
    const int zeros = std::countl_zero(magnitude);
    return as_shift && magnitude != 0 ? zeros : kBits<T> - 1 - zeros;
  };
  const Slot as_shift = decoder.constant(decoder.take("shiftamt"));
  decoder.emit(on_integers(type, find), {decoder.destination(), decoder.source(1, type), as_shift});
}

constexpr Opcode kOpcodes[] = {
    {"and", bitwise_and},   {"or", bitwise_or},      {"xor", bitwise_xor},
    {"not", bitwise_not},   {"lop3", look_up_table}, {"shl", shift_left},
    {"shr", shift_right},   {"shf", funnel_shift},   {"prmt", permute_bytes},
    {"bfe", extract_field}, {"bfi", insert_field},   {"clz", count_leading_zeros},
    {"popc", count_ones},   {"brev", reverse_bits},  {"bfind", find_highest_bit},
};

}  // namespace

Opcodes bit_opcodes() { return kOpcodes; }

}  // namespace sim::isa
