#include "ptx/type.h"

#include <utility>

namespace sim::ptx {

std::optional<Type> type_named(std::string_view name) {
  using enum Type::Kind;
  static constexpr std::pair<std::string_view, Type> kTypes[] = {
      {"f32", kF32},           {"f64", kF64},           {"b32", kB32},
      {"b64", kB64},           {"u32", {Unsigned, 32}}, {"u64", {Unsigned, 64}},
      {"s32", {Signed, 32}},   {"s64", {Signed, 64}},   {"b16", {Bits, 16}},
      {"u16", {Unsigned, 16}}, {"s16", {Signed, 16}},   {"b8", {Bits, 8}},
      {"u8", {Unsigned, 8}},   {"s8", {Signed, 8}},     {"f16", kF16},
      {"bf16", kBF16},         {"pred", kPredicate},
  };
  for (const auto& [candidate, type] : kTypes) {
    if (candidate == name) {
      return type;
    }
  }
  return std::nullopt;
}

}  // namespace sim::ptx
