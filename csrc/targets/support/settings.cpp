#include "targets/support/settings.h"

#include <c10/util/Exception.h>
#include <c10/util/StringUtil.h>
#include <c10/util/env.h>

#include <algorithm>
#include <cctype>
#include <charconv>

namespace ext {

std::string read_setting(const char* variable) {
  constexpr const char* kSpaces = " \t\r\n";
  std::string text = c10::utils::get_env(variable).value_or("");
  text.erase(text.find_last_not_of(kSpaces) + 1);
  return text.erase(0, text.find_first_not_of(kSpaces));
}

int parse_choice(std::string_view name, std::string text, c10::ArrayRef<std::string_view> choices) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto* found = std::ranges::find(choices, text);
  TORCH_CHECK_VALUE(found != choices.end(), name, " is \"", text,
                    "\", but must be one of: ", c10::Join(", ", choices));
  return found - choices.begin();
}

int read_choice(const char* variable, c10::ArrayRef<std::string_view> choices) {
  std::string text = read_setting(variable);
  return text.empty() ? 0 : parse_choice(variable, std::move(text), choices);
}

int read_count(const char* variable, int highest, int if_unset) {
  const std::string text = read_setting(variable);
  if (text.empty()) {
    return if_unset;
  }
  int count = 0;
  const char* end = text.data() + text.size();
  TORCH_CHECK_VALUE(
      std::from_chars(text.data(), end, count).ptr == end && count >= 1 && count <= highest,
      variable, " is \"", text, "\", but must be a whole number from 1 to ", highest);
  return count;
}

}  // namespace ext
