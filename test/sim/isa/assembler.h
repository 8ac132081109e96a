// Builds a kernel from parsed PTX: resolves control flow and inlines every call.
#pragma once

#include "isa/symbols.h"
#include "machine/kernel.h"
#include "ptx/syntax.h"

namespace sim::isa {

Kernel assemble(const ptx::Module& module, const ptx::Function& entry,
                const GlobalAddresses& globals);

}  // namespace sim::isa
