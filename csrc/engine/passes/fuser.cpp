#include "engine/passes/fuser.h"

#include <algorithm>

#include "engine/passes/prune.h"

namespace ext::engine {

void Fuser::add(const Node& node, StoreMask needed_stores) {
  fused_.is_transfer = node.is_transfer && (body_.program.code.empty() || fused_.is_transfer);
  fused_.kernel.numel = node.kernel.numel;
  fused_.origins.append(node.origins);

  const Renamed renamed = append(body_, node, node.kernel.body, needed_stores);
  if (node.is_map()) {
    return;
  }
  Kernel& kernel = fused_.kernel;
  kernel.kind = node.kernel.kind;
  fused_.kept = node.kept;
  if (const Folding* folding = node.kernel.folding()) {
    append(finish_, node, folding->finish, needed_stores);
    for (const Fold& fold : folding->folds) {
      folds_.push_back({fold.reducer, fold.indexed, renamed[fold.value]});
    }
  } else if (auto* scatter = std::get_if<Scatter>(&kernel.kind)) {
    const Access& access = node.kernel.body.accesses[scatter->slot];
    scatter->slot = add_access(body_.program, node.buffers[access.buffer], access);
    scatter->value = renamed[scatter->value];
    scatter->displacement = renamed[scatter->displacement];
  }
  kernel.numbers = node.kernel.numbers;
  kernel.arrays = node.kernel.arrays;
  for (Array& array : kernel.arrays) {
    if (array.exists()) {
      array.access.buffer = fused_.add_buffer(node.buffers[array.access.buffer]);
    }
  }
}

void Fuser::add_epilogue(const Node& map) {
  fused_.origins.append(map.origins);
  StoreMask needed_stores = kAllStores;
  append(finish_, map, map.kernel.body, needed_stores);
}

Node Fuser::finish() {
  fused_.kernel.body = close(body_);
  if (Folding* folding = fused_.kernel.folding()) {
    folding->finish = close(finish_);
    folding->folds = folds_;
  }
  prune(fused_.kernel);
  return std::move(fused_);
}

Fuser::Renamed Fuser::append(Part& part, const Node& node, const Program& source,
                             StoreMask& needed_stores) {
  Program& program = part.program;
  Renamed renamed;
  for (Instruction instruction : source.code) {
    for (int i = 0; i < arity(instruction.op); ++i) {
      instruction.operands[i] = renamed[instruction.operands[i]];
    }
    if (instruction.op == Op::Load || instruction.op == Op::Store) {
      const Access& access = source.accesses[instruction.slot];
      const BufferRef& buffer = node.buffers[access.buffer];
      Binding* binding = part.find(buffer, access);
      if (binding == nullptr) {
        binding = &part.bindings.emplace_back(Binding{&buffer, &access, 0, false});
        if (instruction.op == Op::Load) {
          binding->value =
              program.append({Op::Load, access.dtype, add_access(program, buffer, access)});
        }
      }
      if (instruction.op == Op::Store) {
        binding->value = instruction.operands[0];
        binding->must_store = (std::exchange(needed_stores, needed_stores >> 1) & 1) != 0;
      }
      renamed.push_back(binding->value);
      continue;
    }
    if (instruction.op == Op::Index) {
      instruction.slot = program.add_access(source.accesses[instruction.slot]);
    } else if (reads_memory(instruction.op)) {
      const Access& access = source.accesses[instruction.slot];
      instruction.slot = add_access(program, node.buffers[access.buffer], access);
    } else if (instruction.op == Op::Constant || instruction.op == Op::Raise) {
      instruction.slot = program.add_constant(source.constants[instruction.slot]);
    } else if (instruction.op == Op::Reduced || instruction.op == Op::ReducedIndex) {
      instruction.slot += folds_.size();
    }
    renamed.push_back(program.append(instruction));
  }
  return renamed;
}

Program Fuser::close(Part& part) {
  for (const Binding& binding : part.bindings) {
    if (binding.must_store) {
      const uint16_t slot = add_access(part.program, *binding.buffer, *binding.access);
      part.program.append({Op::Store, binding.access->dtype, slot, {binding.value}});
    }
  }
  return std::move(part.program);
}

uint16_t Fuser::add_access(Program& program, const BufferRef& buffer, Access access) {
  access.buffer = fused_.add_buffer(buffer);
  return program.add_access(std::move(access));
}

Fuser::Binding* Fuser::Part::find(const BufferRef& buffer, const Access& access) {
  auto* found = std::ranges::find_if(bindings, [&](const Binding& binding) {
    return *binding.buffer == buffer && same_elements(*binding.access, access);
  });
  return found == bindings.end() ? nullptr : found;
}

}  // namespace ext::engine
