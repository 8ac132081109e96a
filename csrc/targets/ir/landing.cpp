#include "targets/ir/landing.h"

#include <algorithm>

#include "targets/ir/scratch_parts.h"

namespace ext {
namespace {

constexpr int kCacheLine = 64;

bool reads(const Instruction& instruction, ValueId value) {
  return std::ranges::count(std::span(instruction.operands).first(arity(instruction.op)), value) >
         0;
}

// Whether the sums can lie where a store will put its results.
bool can_hold_sums(const Instruction& store, const BoundKernel& bound) {
  const Program& body = bound.kernel->body;
  const Access& output = body.accesses[store.slot];
  // A result can take an input's memory, so addresses count and not buffers.
  const auto shares_memory = [&](const Access& other) {
    return &other != &output && other.buffer != Access::kNoBuffer &&
           bound.bindings.memory[other.buffer] == bound.bindings.memory[output.buffer];
  };
  return output.layout.is_contiguous() && std::ranges::none_of(body.accesses, shares_memory) &&
         output.offset * size_of(output.dtype) % ScratchParts::kAlignment == 0 &&
         reinterpret_cast<uintptr_t>(bound.bindings.address(output)) % kCacheLine == 0;
}

}  // namespace

Landing::Landing(const BoundKernel& bound)
    : bound_(bound), dtype_(bound.kernel->arrays[0].access.dtype) {
  const auto& code = bound.kernel->body.code;
  sums_ = std::ranges::find(code, Op::Reduced, &Instruction::op) - code.begin();
  if (!is_half(dtype_)) {
    dtype_ = code[sums_].dtype;
  } else {
    const auto is_reader = [&](const Instruction& instruction) {
      return reads(instruction, sums_);
    };
    const auto* reader = std::ranges::find_if(code, is_reader);
    if (std::ranges::count_if(code, is_reader) == 1 && reader->op == Op::Cast &&
        reader->dtype == dtype_) {
      sums_ = reader - code.begin();
    } else {
      dtype_ = code[sums_].dtype;
    }
  }
  for (const Instruction& store : code) {
    if (store.op == Op::Store && store.dtype == dtype_ && !bound.bindings.memory.empty() &&
        can_hold_sums(store, bound)) {
      output_ = &bound.kernel->body.accesses[store.slot];
    }
  }
}

std::byte* Landing::place() const {
  return output_ != nullptr ? bound_.bindings.address(*output_) : bound_.bindings.scratch;
}

size_t Landing::scratch_bytes() const {
  return output_ != nullptr ? 0 : bound_.kernel->numel * size_of(dtype_);
}

bool Landing::needs_map() const { return output_ == nullptr || !only_stores(); }

bool Landing::only_stores() const {
  const auto& code = bound_.kernel->body.code;
  return code.size() == sums_ + 2U && code.back().op == Op::Store &&
         code.back().operands[0] == sums_ &&
         std::ranges::count(code, Op::Raise, &Instruction::op) == 0;
}

BoundKernel Landing::map(std::byte* sums) {
  map_ = {bound_.kernel->numel, bound_.kernel->body};
  BoundKernel bound{&map_, bound_.bindings};
  // In an output they keep its buffer, so that the target sees an update in place.
  const bool is_in_output = output_ != nullptr && sums == place();
  const int own_buffer = bound.bindings.memory.size();
  const uint16_t slot = map_.body.add_access(
      is_in_output ? *output_ : Access{own_buffer, dtype_, 0, Layout::contiguous(map_.numel)});
  if (!is_in_output) {
    bound.bindings.memory.push_back(sums);
  }
  for (Instruction& instruction : map_.body.code) {
    if (&instruction - map_.body.code.data() == sums_) {
      instruction = {Op::Load, dtype_, slot};
    } else if (instruction.op == Op::Reduced) {
      instruction = {Op::Constant, instruction.dtype,
                     map_.body.add_constant(0)};  // nothing reads it
    }
  }
  return bound;
}

}  // namespace ext
