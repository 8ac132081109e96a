// %tid.x and its kin.
#pragma once

#include <string_view>

#include "machine/kernel.h"

namespace sim::isa {

// Null if there is none of that name.
SpecialRegister special_register_named(std::string_view name);

}  // namespace sim::isa
