#include "isa/decoder.h"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <utility>

#include "isa/lanewise.h"
#include "isa/symbols.h"
#include "ptx/lexer.h"
#include "text.h"

namespace sim::isa {
namespace {

void execute_rounded(Warp& warp, const Instruction& instruction, Mask active) {
  std::fesetround(instruction.immediate);
  instruction.inner(warp, instruction, active);
  std::fesetround(FE_TONEAREST);
}

}  // namespace

std::optional<uint64_t> literal_bits(const Operand& operand, Type type) {
  switch (operand.kind) {
    case Operand::Kind::Integer:
      if (type == ptx::kPredicate) {
        return operand.bits != 0;
      }
      return type.is_float() ? std::nullopt : std::optional(operand.bits);
    case Operand::Kind::Float32:
      return type == ptx::kF64 ? to_bits<double>(from_bits<float>(operand.bits)) : operand.bits;
    case Operand::Kind::Float64:
      return type == ptx::kF32 ? to_bits<float>(from_bits<double>(operand.bits)) : operand.bits;
    default:
      return std::nullopt;
  }
}

Decoder::Decoder(const ptx::Operation& operation, Symbols& symbols, std::vector<Instruction>& code)
    : operation_(operation), symbols_(symbols), code_(code) {
  std::string_view rest = operation.mnemonic;
  opcode_ = rest.substr(0, rest.find('.'));
  rest.remove_prefix(opcode_.size());
  while (!rest.empty()) {
    rest.remove_prefix(1);
    modifiers_.push_back(rest.substr(0, rest.find('.')));
    rest.remove_prefix(modifiers_.back().size());
  }
  symbols.release_temporaries();
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) {
    return false;
  }
  modifiers_.erase(found);
  return true;
}

std::string_view Decoder::take_any(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) {
    if (take(modifier)) {
      return modifier;
    }
  }
  return {};
}

Type Decoder::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Type> type = ptx::type_named(modifier)) {
      take(modifier);
      return *type;
    }
  }
  fail("missing or unsupported type");
}

std::optional<int> Decoder::take_rounding() {
  static constexpr std::pair<std::string_view, int> kModes[] = {
      {"rn", FE_TONEAREST}, {"rz", FE_TOWARDZERO}, {"rm", FE_DOWNWARD}, {"rp", FE_UPWARD}};
  for (const auto& [name, mode] : kModes) {
    if (take(name)) {
      return mode;
    }
  }
  return std::nullopt;
}

Space Decoder::take_space() {
  static constexpr std::pair<std::string_view, Space> kSpaces[] = {
      {"global", Space::Global}, {"param", Space::Parameter}, {"shared", Space::Shared},
      {"local", Space::Local},   {"const", Space::Constant},
  };
  for (const auto& [name, space] : kSpaces) {
    if (take(name)) {
      return space;
    }
  }
  return Space::Generic;
}

bool Decoder::has_float_type() const {
  const std::optional<Type> type =
      modifiers_.empty() ? std::nullopt : ptx::type_named(modifiers_.back());
  return type && type->is_float();
}

const Operand& Decoder::operand(size_t index) {
  check(index < operand_count(), "too few operands");
  operands_used_ = std::max(operands_used_, index + 1);
  return operation_.operands[index];
}

Symbol Decoder::symbol(std::string_view name) {
  const std::optional<Symbol> symbol = symbols_.find(name);
  if (!symbol) {
    fail(text("unknown name '", name, "'"));
  }
  return *symbol;
}

Slot Decoder::source(const Operand& operand, Type type) {
  if (const std::optional<uint64_t> bits = literal_bits(operand, type)) {
    return constant(*bits);
  }
  check(operand.kind == Operand::Kind::Name, "unsupported source operand");
  const Slot slot = symbol(operand.name).slot;
  return operand.negated ? compute(lanewise([](bool a) { return !a; }), {slot}) : slot;
}

Slot Decoder::destination(const Operand& operand) {
  check(operand.kind == Operand::Kind::Name && !operand.negated, "unsupported destination");
  if (operand.name == "_") {
    return temporary();
  }
  const Symbol target = symbol(operand.name);
  check(target.space == Space::Register, "the destination is not a register");
  return target.slot;
}

Slot Decoder::constant(uint64_t bits) { return symbols_.constant(bits); }

Slot Decoder::temporary() { return symbols_.temporary(); }

Slot Decoder::carry() const { return symbols_.carry(); }

Instruction& Decoder::emit(Handler handler, std::initializer_list<Slot> slots) {
  check(handler != nullptr, "unsupported type");
  Instruction& instruction = emit(Flow::Next);
  instruction.execute = handler;
  std::copy(slots.begin(), slots.end(), instruction.slots.begin());
  return instruction;
}

Instruction& Decoder::emit(Flow flow) {
  return code_.emplace_back(Instruction{.line = operation_.line, .flow = flow});
}

Slot Decoder::compute(Handler handler, std::initializer_list<Slot> sources) {
  const Slot result = temporary();
  std::copy(sources.begin(), sources.end(), emit(handler, {result}).slots.begin() + 1);
  return result;
}

void Decoder::emit_operation(Handler handler, std::initializer_list<Type> source_types) {
  decltype(Instruction::slots) slots = {destination()};
  size_t index = 1;
  for (const Type type : source_types) {
    slots[index] = source(index, type);
    ++index;
  }
  emit(handler, {}).slots = slots;
}

void Decoder::round_last(int mode) {
  if (mode != FE_TONEAREST) {
    Instruction& last = code_.back();
    last.inner = std::exchange(last.execute, execute_rounded);
    last.immediate = mode;
  }
}

void Decoder::check(bool condition, std::string_view problem) const {
  if (!condition) {
    fail(problem);
  }
}

void Decoder::fail(std::string_view problem) const {
  ptx::reject(operation_.line, text(operation_.mnemonic, ": ", problem));
}

void Decoder::finish() const {
  if (!modifiers_.empty()) {
    fail(text("unsupported modifier .", modifiers_.front()));
  }
  check(operands_used_ == operand_count(), "too many operands");
}

}  // namespace sim::isa
