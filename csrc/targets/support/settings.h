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

// A whole number from 1, which is the default, to `highest`.
int read_count(const char* variable, int highest);

// Bytes, from a number of MiB or one with a unit: 500M, 1.5 GiB. Units are powers of 1,024.
int64_t read_size(const char* variable, int64_t if_unset);

// Warns of each TORCH_EXT_* variable that is none of ours.
void warn_of_unknown_settings();

}  // namespace ext
