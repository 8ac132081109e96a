// Lets the program that embeds the library deliver a fallback's warning.
#pragma once

#include <string>

namespace ext::aten {

// Returns false to leave the message to c10's handler. It may throw, and no lock is held.
using FallbackWarner = bool (*)(const std::string& message);

void set_fallback_warner(FallbackWarner warner);

}  // namespace ext::aten
