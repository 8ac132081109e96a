// Builds the text of messages, and reads numbers from text.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sim {

inline void append(std::string& out, std::string_view part) { out += part; }

inline void append(std::string& out, std::integral auto part) { out += std::to_string(part); }

template <class... Parts>
[[gnu::cold, gnu::noinline]] std::string text(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

inline std::string hex(uint64_t value) {
  char digits[16];
  char* end = std::to_chars(digits, digits + sizeof(digits), value, 16).ptr;
  return "0x" + std::string(digits, end);
}

// Nothing, unless the whole text is a number that fits in a T.
template <class T>
std::optional<T> to_number(std::string_view digits, auto... base) {
  T value{};
  const char* first = digits.data();
  const char* last = first + digits.size();
  const auto [stop, error] = std::from_chars(first, last, value, base...);
  return error == std::errc() && stop == last ? std::optional(value) : std::nullopt;
}

}  // namespace sim
