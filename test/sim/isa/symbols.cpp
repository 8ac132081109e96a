#include "isa/symbols.h"

#include <algorithm>

#include "isa/special_registers.h"
#include "machine/addresses.h"
#include "text.h"

namespace sim::isa {
namespace {

// Which of a declaration's names this is: 3 for %r3 of %r<5>, and 0 for a plain declaration's own.
std::optional<uint32_t> member_named(const ptx::Declaration& declaration, std::string_view name) {
  if (declaration.family_size == 0) {
    return name == declaration.name ? std::optional(0U) : std::nullopt;
  }
  if (!name.starts_with(declaration.name)) {
    return std::nullopt;
  }
  const std::optional<uint32_t> member = to_number<uint32_t>(name.substr(declaration.name.size()));
  return member && *member < declaration.family_size ? member : std::nullopt;
}

// Appends a variable to an area that is `used` bytes long.
Extent append_to(uint64_t& used, const ptx::Declaration& declaration) {
  const uint64_t alignment = declaration.alignment;
  const Extent extent{(used + alignment - 1) / alignment * alignment, declaration.bytes()};
  used = extent.offset + extent.bytes;
  return extent;
}

}  // namespace

Symbols::Symbols(Kernel& kernel, const GlobalAddresses& globals)
    : kernel_(kernel), globals_(globals), carry_(new_slot()) {}

void Symbols::open_scope(std::span<const ptx::Declaration> declarations) {
  scopes_.push_back(declarations);
}

void Symbols::close_scope() { scopes_.pop_back(); }

void Symbols::add_kernel_parameter(const ptx::Declaration& parameter) {
  const Extent extent = append_to(kernel_.parameter_bytes, parameter);
  kernel_.parameters.push_back(extent);
  bind(parameter, {Space::Parameter, constant(extent.offset)});
}

void Symbols::bind(const ptx::Declaration& parameter, Symbol argument) {
  variables_[&parameter] = argument;
}

std::optional<Symbol> Symbols::find(std::string_view name) {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    for (const ptx::Declaration& declaration : *scope) {
      if (const std::optional<uint32_t> member = member_named(declaration, name)) {
        return declaration.space == Space::Register
                   ? Symbol{Space::Register, register_slot(declaration, *member)}
                   : variable(declaration);
      }
    }
  }
  return special_register(name);
}

Slot Symbols::constant(uint64_t bits) {
  const auto [entry, is_new] = constants_.try_emplace(bits);
  if (is_new) {
    entry->second = new_slot();
    kernel_.constants.emplace_back(entry->second, bits);
  }
  return entry->second;
}

Slot Symbols::temporary() {
  if (temporaries_in_use_ == temporaries_.size()) {
    temporaries_.push_back(new_slot());
  }
  return temporaries_[temporaries_in_use_++];
}

Slot Symbols::register_slot(const ptx::Declaration& declaration, uint32_t member) {
  std::vector<std::optional<Slot>>& family = registers_[&declaration];
  family.resize(std::max(declaration.family_size, 1U));
  std::optional<Slot>& slot = family[member];
  if (!slot) {
    slot = new_slot();
  }
  return *slot;
}

Symbol Symbols::variable(const ptx::Declaration& declaration) {
  if (!variables_.contains(&declaration)) {
    variables_[&declaration] = place(declaration);
  }
  return variables_[&declaration];
}

Symbol Symbols::place(const ptx::Declaration& declaration) {
  switch (declaration.space) {
    case Space::Shared: {
      uint64_t segment = kDynamicSharedSegment;
      if (declaration.elements != 0) {
        segment = kFirstStaticSharedSegment + kernel_.shared_variables.size();
        kernel_.shared_variables.push_back(append_to(kernel_.shared_bytes, declaration));
      }
      return {Space::Shared, constant(segment * kSharedSegmentBytes)};
    }
    case Space::Local:
    case Space::Parameter:  // A call's arguments belong to each thread, as its locals do.
      return {Space::Local, constant(append_to(kernel_.local_bytes, declaration).offset)};
    default:
      return {declaration.space, constant(globals_.at(&declaration))};
  }
}

std::optional<Symbol> Symbols::special_register(std::string_view name) {
  const SpecialRegister fill = special_register_named(name);
  if (fill == nullptr) {
    return std::nullopt;
  }
  for (const auto& [slot, known] : kernel_.special_registers) {
    if (known == fill) {
      return Symbol{Space::Register, slot};
    }
  }
  const Slot slot = new_slot();
  kernel_.special_registers.emplace_back(slot, fill);
  return Symbol{Space::Register, slot};
}

}  // namespace sim::isa
