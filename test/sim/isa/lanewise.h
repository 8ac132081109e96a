// Makes handlers from scalar functions. A function's signature says how to read its sources,
// slots[1] onwards, and how to write its result, slots[0].
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "machine/warp.h"
#include "ptx/type.h"

namespace sim::isa {

template <class T>
T from_bits(uint64_t bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(bits);
  } else if constexpr (std::is_same_v<T, bool>) {
    return (bits & 1) != 0;
  } else {
    return static_cast<T>(bits);
  }
}

// Integers are extended, as PTX asks when a register is wider than the instruction's type. Every
// NaN that single-precision arithmetic makes is the same one; double precision keeps payloads.
template <class T>
uint64_t to_bits(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return std::isnan(value) ? 0x7fffffff : std::bit_cast<uint32_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<uint64_t>(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

// `function` is the call operator of a lambda without captures.
template <auto function>
struct Lanewise;

template <class Lambda, class Result, class... Sources,
          Result (Lambda::*function)(Sources...) const>
struct Lanewise<function> {
  [[gnu::flatten]] static void execute(Warp& warp, const Instruction& instruction, Mask active) {
    apply(warp, instruction, active, std::index_sequence_for<Sources...>());
  }

  template <size_t... index>
  static void apply(Warp& warp, const Instruction& instruction, Mask active,
                    std::index_sequence<index...>) {
    Lanes& results = warp[instruction.slots[0]];
    const Lanes* sources[] = {&warp[instruction.slots[index + 1]]...};
    for_each_lane(active, [&](int lane) {
      results[lane] = to_bits((Lambda{}.*function)(from_bits<Sources>((*sources[index])[lane])...));
    });
  }
};

template <class Function>
Handler lanewise(Function) {
  return Lanewise<&Function::operator()>::execute;
}

// The rest take a lambda with one template parameter. They instantiate it for the C++ type that
// matches `type`, or give null if they have none.
template <class T, class Function>
Handler lanewise_as(Function) {
  return Lanewise<&Function::template operator()<T>>::execute;
}

// For operations that ignore signedness.
Handler on_bits(ptx::Type type, auto function) {
  switch (type.bits) {
    case 16:
      return lanewise_as<uint16_t>(function);
    case 32:
      return lanewise_as<uint32_t>(function);
    case 64:
      return lanewise_as<uint64_t>(function);
    default:
      return nullptr;
  }
}

Handler on_signed(ptx::Type type, auto function) {
  switch (type.is_signed() ? type.bits : 0) {
    case 16:
      return lanewise_as<int16_t>(function);
    case 32:
      return lanewise_as<int32_t>(function);
    case 64:
      return lanewise_as<int64_t>(function);
    default:
      return nullptr;
  }
}

Handler on_integers(ptx::Type type, auto function) {
  if (!type.is_integer()) {
    return nullptr;
  }
  return type.is_signed() ? on_signed(type, function) : on_bits(type, function);
}

// Only conversions have 8-bit forms.
Handler on_integers_and_bytes(ptx::Type type, auto function) {
  if (type.bits != 8) {
    return on_integers(type, function);
  }
  return type.is_signed() ? lanewise_as<int8_t>(function) : lanewise_as<uint8_t>(function);
}

Handler on_floats(ptx::Type type, auto function) {
  if (type == ptx::kF32) {
    return lanewise_as<float>(function);
  }
  return type == ptx::kF64 ? lanewise_as<double>(function) : nullptr;
}

inline Handler copy_bits() {
  return lanewise([](uint64_t a) { return a; });
}

}  // namespace sim::isa
