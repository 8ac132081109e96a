// PTX's fundamental types.
#pragma once

#include <optional>
#include <string_view>

namespace sim::ptx {

struct Type {
  enum class Kind { Predicate, Bits, Unsigned, Signed, Float, BFloat };

  Kind kind;
  int bits;

  int bytes() const { return bits / 8; }
  bool is_signed() const { return kind == Kind::Signed; }
  bool is_float() const { return kind == Kind::Float || kind == Kind::BFloat; }
  bool is_integer() const { return !is_float() && kind != Kind::Predicate; }
  bool operator==(const Type&) const = default;
};

inline constexpr Type kPredicate{Type::Kind::Predicate, 1};
inline constexpr Type kB32{Type::Kind::Bits, 32};
inline constexpr Type kB64{Type::Kind::Bits, 64};
inline constexpr Type kF16{Type::Kind::Float, 16};
inline constexpr Type kBF16{Type::Kind::BFloat, 16};
inline constexpr Type kF32{Type::Kind::Float, 32};
inline constexpr Type kF64{Type::Kind::Float, 64};

// The type that a name such as "u32" stands for.
std::optional<Type> type_named(std::string_view name);

}  // namespace sim::ptx
