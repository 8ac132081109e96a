// Errors in the data, which a kernel reports by writing a code to its device's fault word.
#pragma once

#include <cstdint>
#include <string_view>

namespace ext::engine {

// The exception that a fault becomes.
enum class Fault { Runtime, Index };

// A non-zero code for a message, of which there must be a bounded number.
uint32_t fault_code(std::string_view message, Fault fault);

// Throws the message of the code in `word`, if any, and clears it.
void throw_if_faulted(uint32_t& word);

}  // namespace ext::engine
