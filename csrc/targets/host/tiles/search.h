// The Search operations, for one tile.
#pragma once

#include "targets/host/tiles/strided.h"

namespace ext::host {

void search(int64_t* places, const std::byte* base, const Access& rows, Range range,
            const std::byte* values, bool right);

}  // namespace ext::host
