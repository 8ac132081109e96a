// The text of math/ and device/, which the build embeds for NVRTC.
#pragma once

#include <span>

namespace ext::cuda {

struct EmbeddedHeader {
  const char* name;
  const char* text;
};

std::span<const EmbeddedHeader> embedded_headers();

}  // namespace ext::cuda
