// Gives a kernel's names their slots and addresses. Only what the kernel uses takes any room.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "machine/kernel.h"
#include "ptx/syntax.h"

namespace sim::isa {

// The addresses of a module's .global and .const variables.
using GlobalAddresses = std::unordered_map<const ptx::Declaration*, uint64_t>;

// A register, or a constant that holds a variable's address in its space.
struct Symbol {
  Space space;
  Slot slot;
};

class Symbols {
 public:
  Symbols(Kernel& kernel, const GlobalAddresses& globals);

  // Brings declarations into view, hiding earlier ones of the same name, until `close_scope`.
  void open_scope(std::span<const ptx::Declaration> declarations);
  void close_scope();

  // Lays out the launch's arguments.
  void add_kernel_parameter(const ptx::Declaration& parameter);

  // Makes a called function's parameter stand for the caller's variable.
  void bind(const ptx::Declaration& parameter, Symbol argument);

  std::optional<Symbol> find(std::string_view name);
  Slot constant(uint64_t bits);

  // A register for intermediate values, free again after `release_temporaries`.
  Slot temporary();
  void release_temporaries() { temporaries_in_use_ = 0; }

  // The flag that add.cc sets and addc reads.
  Slot carry() const { return carry_; }

 private:
  Slot new_slot() { return kernel_.slot_count++; }
  Slot register_slot(const ptx::Declaration& declaration, uint32_t member);
  Symbol variable(const ptx::Declaration& declaration);
  Symbol place(const ptx::Declaration& declaration);
  std::optional<Symbol> special_register(std::string_view name);

  Kernel& kernel_;
  const GlobalAddresses& globals_;
  std::vector<std::span<const ptx::Declaration>> scopes_;

  // Keyed by declaration, so all inlined copies of a function share storage. That is safe because
  // no thread is in two of them at once.
  std::unordered_map<const ptx::Declaration*, std::vector<std::optional<Slot>>> registers_;
  std::unordered_map<const ptx::Declaration*, Symbol> variables_;

  std::unordered_map<uint64_t, Slot> constants_;
  std::vector<Slot> temporaries_;
  size_t temporaries_in_use_ = 0;
  Slot carry_;
};

}  // namespace sim::isa
