// TORCH_EXT_* environment variables.
#pragma once

#include <c10/util/ArrayRef.h>

#include <string>
#include <string_view>

namespace ext {

// The variable's value without surrounding spaces; empty if it is not set.
std::string read_setting(const char* variable);

// The position of `text` among the choices, whatever its letter case. `name` is for the error.
int parse_choice(std::string_view name, std::string text, c10::ArrayRef<std::string_view> choices);

// Like parse_choice on a variable's value. The first choice is the default.
int read_choice(const char* variable, c10::ArrayRef<std::string_view> choices);

// A whole number from 1 to `highest`.
int read_count(const char* variable, int highest, int if_unset = 1);

}  // namespace ext
