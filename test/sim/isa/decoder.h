// Turns one PTX operation into instructions. An opcode's function takes the modifiers and operands
// that it understands; any that are left over make the module invalid.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "machine/kernel.h"
#include "ptx/syntax.h"

namespace sim::isa {

class Symbols;
struct Symbol;
using ptx::Operand;
using ptx::Type;

// The bits of a literal that is used as a `type`; nothing for other operands.
std::optional<uint64_t> literal_bits(const Operand& operand, Type type);

class Decoder {
 public:
  Decoder(const ptx::Operation& operation, Symbols& symbols, std::vector<Instruction>& code);

  std::string_view opcode() const { return opcode_; }

  // Consumes a modifier, if it is there.
  bool take(std::string_view modifier);
  // Consumes the first of these that is there, and gives its name; empty if none is.
  std::string_view take_any(std::initializer_list<std::string_view> modifiers);
  Type take_type();
  // The <cfenv> mode of .rn, .rz, .rm or .rp.
  std::optional<int> take_rounding();
  Space take_space();
  bool has_float_type() const;

  size_t operand_count() const { return operation_.operands.size(); }
  const Operand& operand(size_t index);
  Symbol symbol(std::string_view name);
  Slot source(const Operand& operand, Type type);
  Slot source(size_t index, Type type) { return source(operand(index), type); }
  Slot destination(const Operand& operand);
  Slot destination() { return destination(operand(0)); }
  Slot constant(uint64_t bits);
  Slot temporary();
  Slot carry() const;

  // Appends an instruction. A null handler means that the operation has no form for its type.
  Instruction& emit(Handler handler, std::initializer_list<Slot> slots);
  Instruction& emit(Flow flow);
  // Emits a handler whose result goes to a new temporary, and gives that.
  Slot compute(Handler handler, std::initializer_list<Slot> sources);
  // Emits the usual form: a destination, then one source of each of these types.
  void emit_operation(Handler handler, std::initializer_list<Type> source_types);
  // Makes the last instruction run in a <cfenv> rounding mode.
  void round_last(int mode);

  void check(bool condition, std::string_view problem) const;
  [[noreturn]] void fail(std::string_view problem) const;
  void finish() const;

 private:
  const ptx::Operation& operation_;
  Symbols& symbols_;
  std::vector<Instruction>& code_;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  size_t operands_used_ = 0;
};

}  // namespace sim::isa
