#include "targets/support/settings.h"

#include <c10/util/Exception.h>
#include <c10/util/StringUtil.h>
#include <c10/util/env.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

namespace ext {
namespace {

std::string lowered(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

}  // namespace

std::string read_setting(const char* variable) {
  constexpr const char* kSpaces = " \t\r\n";
  std::string text = c10::utils::get_env(variable).value_or("");
  text.erase(text.find_last_not_of(kSpaces) + 1);
  return text.erase(0, text.find_first_not_of(kSpaces));
}

int parse_choice(std::string_view name, std::string text, c10::ArrayRef<std::string_view> choices) {
  text = lowered(std::move(text));
  const auto* found = std::ranges::find(choices, text);
  TORCH_CHECK_VALUE(found != choices.end(), name, " is \"", text,
                    "\", but must be one of: ", c10::Join(", ", choices));
  return found - choices.begin();
}

int read_choice(const char* variable, c10::ArrayRef<std::string_view> choices) {
  std::string text = read_setting(variable);
  return text.empty() ? 0 : parse_choice(variable, std::move(text), choices);
}

int read_count(const char* variable, int highest) {
  const std::string text = read_setting(variable);
  if (text.empty()) {
    return 1;
  }
  int count = 0;
  const char* end = text.data() + text.size();
  TORCH_CHECK_VALUE(
      std::from_chars(text.data(), end, count).ptr == end && count >= 1 && count <= highest,
      variable, " is \"", text, "\", but must be a whole number from 1 to ", highest);
  return count;
}

int64_t read_size(const char* variable, int64_t if_unset) {
  const std::string text = read_setting(variable);
  if (text.empty()) {
    return if_unset;
  }
  double number = 0;
  const char* end = text.data() + text.size();
  std::string unit = lowered({std::from_chars(text.data(), end, number).ptr, end});
  unit.erase(0, unit.find_first_not_of(' '));
  unit = unit.empty() ? "m" : unit;
  const size_t power = std::string_view("kmgt").find(unit[0]);
  const std::string ending = unit.substr(1);
  const bool is_known = power != std::string::npos &&
                        (ending.empty() || ending == "i" || ending == "b" || ending == "ib");
  const double bytes = is_known ? std::ldexp(number, 10 * static_cast<int>(power + 1)) : 0;
  TORCH_CHECK_VALUE(bytes >= 0x1p20 && bytes <= 0x1p40, variable, " is \"", text,
                    "\", but must be a size from 1M to 1T, such as 500M, 2G or a number of MiB");
  return static_cast<int64_t>(bytes);
}

void warn_of_unknown_settings() {
  constexpr std::string_view kPrefix = "TORCH_EXT_";
  constexpr auto kKnown = std::to_array<std::string_view>(
      {"TARGET", "FALLBACK", "FUSION", "JIT", "REGISTER", "HOST_DEVICES", "CACHE_DIR", "CACHE_SIZE",
       "POOL", "LLVM", "NVRTC", "CUBLAS", "CUFFT", "CUSOLVER"});
  for (char* const* entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const std::string_view name = assignment.substr(0, assignment.find('='));
    if (name.starts_with(kPrefix) && std::ranges::count(kKnown, name.substr(kPrefix.size())) == 0) {
      TORCH_WARN(name, " is set, but means nothing to torch_ext. After ", kPrefix,
                 " comes one of: ", c10::Join(", ", kKnown));
    }
  }
}

}  // namespace ext
