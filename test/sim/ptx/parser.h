// Parses PTX text. What an instruction means is left to isa/.
#pragma once

#include <string_view>

#include "ptx/syntax.h"

namespace sim::ptx {

// `newest_version` is the newest PTX version to admit, as 92 for 9.2.
Module parse(std::string_view source, int newest_version);

}  // namespace sim::ptx
