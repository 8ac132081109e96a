// Builds the text of messages.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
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

}  // namespace sim
