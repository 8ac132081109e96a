// Errors in the data, which a kernel reports by writing a code to its device's fault word.
#pragma once

#include <cstdint>

namespace ext::engine {

// A non-zero code for a string literal.
uint32_t fault_code(const char* message);

// Throws the message of the code in `word`, if any, and clears it.
void throw_if_faulted(uint32_t& word);

}  // namespace ext::engine
