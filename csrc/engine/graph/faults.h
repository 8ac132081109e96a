// Errors in the data, which only a running kernel finds. See schedule/fault_tracker.h for who
// hears.
#pragma once

#include <cstdint>
#include <string_view>

namespace ext::engine {

// The exception that a fault becomes.
enum class Fault { Runtime, Index };

// A code for a message, of which there must be a bounded number.
uint32_t fault_code(std::string_view message, Fault fault);

// With a `size`, the fault is an `index` beyond it, and the code's message names the operator.
[[noreturn]] void throw_fault(uint32_t code, int64_t size, int64_t index);

}  // namespace ext::engine
