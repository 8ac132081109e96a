#include "engine/fuser.h"

#include <algorithm>

#include "engine/prune.h"

namespace ext::engine {

void Fuser::add(const Node& node, StoreMask needed_stores) {
  const Program& source = node.kernel.body;
  Program& body = fused_.kernel.body;
  fused_.is_transfer = node.is_transfer && (body.code.empty() || fused_.is_transfer);
  fused_.kernel.numel = node.kernel.numel;

  c10::SmallVector<ValueId, 32> renamed;
  for (Instruction instruction : source.code) {
    for (int i = 0; i < arity(instruction.op); ++i) {
      instruction.operands[i] = renamed[instruction.operands[i]];
    }
    if (instruction.op == Op::Load) {
      const Access& access = source.accesses[instruction.slot];
      renamed.push_back(load(node.buffers[access.buffer], access));
    } else if (instruction.op == Op::Store) {
      const Access& access = source.accesses[instruction.slot];
      store(node.buffers[access.buffer], access, instruction.operands[0], (needed_stores & 1) != 0);
      needed_stores >>= 1;
      renamed.push_back(0);
    } else {
      if (instruction.op == Op::Index) {
        instruction.slot = body.add_access(source.accesses[instruction.slot]);
      } else if (reads_memory(instruction.op)) {
        const Access& access = source.accesses[instruction.slot];
        instruction.slot = add_access(body, node.buffers[access.buffer], access);
      } else if (instruction.op == Op::Constant || instruction.op == Op::Raise) {
        instruction.slot = body.add_constant(source.constants[instruction.slot]);
      }
      renamed.push_back(body.append(instruction));
    }
  }
  if (auto reduction = node.kernel.reduction) {
    reduction->value = renamed[reduction->value];
    add_reduction(node, *std::move(reduction), needed_stores);
  }
  if (auto scatter = node.kernel.scatter) {
    const Access& access = source.accesses[scatter->slot];
    scatter->slot = add_access(body, node.buffers[access.buffer], access);
    scatter->value = renamed[scatter->value];
    scatter->displacement = renamed[scatter->displacement];
    fused_.kernel.scatter = scatter;
    fused_.kept = node.kept;
  }
}

Node Fuser::finish() {
  Program& body = fused_.kernel.body;
  for (const Binding& binding : bindings_) {
    if (binding.must_store) {
      const uint16_t slot = add_access(body, *binding.buffer, *binding.access);
      body.append({Op::Store, binding.access->dtype, slot, {binding.value}});
    }
  }
  prune_complex_steps(fused_.kernel);
  return std::move(fused_);
}

ValueId Fuser::load(const BufferRef& buffer, const Access& access) {
  if (const Binding* binding = find(buffer, access)) {
    return binding->value;
  }
  Program& body = fused_.kernel.body;
  const ValueId value = body.append({Op::Load, access.dtype, add_access(body, buffer, access)});
  bindings_.push_back({&buffer, &access, value, false});
  return value;
}

void Fuser::store(const BufferRef& buffer, const Access& access, ValueId value, bool needed) {
  if (Binding* binding = find(buffer, access)) {
    binding->value = value;
    binding->must_store = needed;
  } else {
    bindings_.push_back({&buffer, &access, value, needed});
  }
}

void Fuser::add_reduction(const Node& node, Reduction reduction, StoreMask needed_stores) {
  fused_.kept = node.kept;

  // Stores come last and nothing refers to them, so dropping one renames no value.
  Program& finish = fused_.kernel.reduction.emplace(std::move(reduction)).finish;
  const auto accesses = std::exchange(finish.accesses, {});
  const auto code = std::exchange(finish.code, {});
  for (Instruction instruction : code) {
    if (instruction.op == Op::Store) {
      const Access& access = accesses[instruction.slot];
      if ((std::exchange(needed_stores, needed_stores >> 1) & 1) == 0) {
        continue;
      }
      instruction.slot = add_access(finish, node.buffers[access.buffer], access);
    }
    finish.append(instruction);
  }
}

uint16_t Fuser::add_access(Program& program, const BufferRef& buffer, Access access) {
  access.buffer = fused_.add_buffer(buffer);
  return program.add_access(std::move(access));
}

Fuser::Binding* Fuser::find(const BufferRef& buffer, const Access& access) {
  auto* found = std::ranges::find_if(bindings_, [&](const Binding& binding) {
    return *binding.buffer == buffer && same_elements(*binding.access, access);
  });
  return found == bindings_.end() ? nullptr : found;
}

}  // namespace ext::engine
