#include "engine/task.h"

#include <algorithm>

#include "engine/device.h"

namespace ext::engine {

Task::Task(c10::IntArrayRef sizes, c10::IntArrayRef strides) : sizes_(sizes.begin(), sizes.end()) {
  // Broadcast dimensions go outermost, where they break no contiguous run.
  const auto rank_of = [&](int64_t dim) { return strides[dim] == 0 ? INT64_MAX : strides[dim]; };
  node_.kernel.numel = 1;
  for (int64_t dim = std::ssize(sizes) - 1; dim >= 0; --dim) {
    node_.kernel.numel *= sizes[dim];
    if (sizes[dim] != 1) {
      order_.insert(std::ranges::upper_bound(order_, rank_of(dim), {}, rank_of), dim);
    }
  }
}

Value Task::load(View view) {
  TORCH_INTERNAL_ASSERT(!node_.kernel.reduction);
  const DType dtype = program_dtype(view.dtype);
  Program& body = program();
  const uint16_t slot = body.add_access({node_.add_buffer(std::move(view.buffer)), dtype,
                                         view.offset, layout_of(view.sizes, view.strides)});
  // A bool tensor that views other memory can hold any byte.
  return cast({&body, body.append({Op::Load, dtype, slot}), dtype}, view.dtype);
}

Value Task::position() {
  Sizes strides(sizes_.size(), 1);
  for (int64_t dim = std::ssize(sizes_) - 1; dim > 0; --dim) {
    strides[dim - 1] = strides[dim] * sizes_[dim];
  }
  return index(strides);
}

Value Task::coordinate(int64_t dim) {
  Sizes strides(sizes_.size(), 0);
  strides[dim] = 1;
  return index(strides);
}

Value Task::index(c10::IntArrayRef strides) {
  Program& body = program();
  const uint16_t slot =
      body.add_access({Access::kNoBuffer, DType::Int64, 0, layout_of(sizes_, strides)});
  return {&body, body.append({Op::Index, DType::Int64, slot}), DType::Int64};
}

Value Task::constant(DType dtype, uint64_t bits) {
  return constant_from_bits(program(), dtype, bits);
}

void Task::store(View view, Value value) {
  TORCH_INTERNAL_ASSERT(value.program == &program());
  value = cast(value, view.dtype);
  const DType dtype = program_dtype(view.dtype);
  const uint16_t slot =
      program().add_access({node_.add_buffer(std::move(view.buffer)), dtype, view.offset,
                            node_.kernel.reduction ? result_layout_of(view.strides)
                                                   : layout_of(view.sizes, view.strides)});
  stores_.push_back({Op::Store, dtype, slot, {value.id}});
}

Value Task::reduce(Reducer reducer, Value value, DimMask dims) {
  TORCH_INTERNAL_ASSERT(stores_.empty());
  value = widen(value);
  reduced_ = dims;
  Reduction reduction{reducer, false, value.id, 1, 1, 1, {}};
  for (const int64_t dim : order_) {
    const int64_t size = sizes_[dim];
    node_.kept.push({size, dims[dim] ? 0 : reduction.inner * reduction.outer});
    (dims[dim]               ? reduction.length
     : reduction.length == 1 ? reduction.inner
                             : reduction.outer) *= size;
  }
  Program& finish = node_.kernel.reduction.emplace(std::move(reduction)).finish;
  return {&finish, finish.append({Op::Reduced, program_dtype(value.dtype)}), value.dtype};
}

Reduced Task::reduce_with_index(Reducer reducer, Value value, DimMask dims) {
  const Value best = reduce(reducer, value, dims);
  if (auto& reduction = node_.kernel.reduction) {
    reduction->indexed = true;
  }
  return {best,
          {best.program, best.program->append({Op::ReducedIndex, DType::Int64}), DType::Int64}};
}

void Task::record(Stream stream) {
  program().code.append(stores_);
  if (node_.kernel.numel != 0) {
    device(stream.device).window.record(std::move(node_), stream);
  }
}

Program& Task::program() {
  return node_.kernel.reduction ? node_.kernel.reduction->finish : node_.kernel.body;
}

Layout Task::layout_of(c10::IntArrayRef sizes, c10::IntArrayRef strides) const {
  const int64_t missing = std::ssize(sizes_) - std::ssize(sizes);
  Layout layout;
  for (const int64_t dim : order_) {
    const bool broadcast = dim < missing || sizes[dim - missing] == 1;
    layout.push({sizes_[dim], broadcast ? 0 : strides[dim - missing]});
  }
  return layout;
}

Layout Task::result_layout_of(c10::IntArrayRef strides) const {
  const bool keeps_dims = strides.size() == sizes_.size();
  Layout layout;
  for (const int64_t dim : order_) {
    if (!reduced_[dim]) {
      const size_t dropped_before = keeps_dims ? 0 : (reduced_ << (reduced_.size() - dim)).count();
      layout.push({sizes_[dim], strides[dim - dropped_before]});
    }
  }
  return layout;
}

}  // namespace ext::engine
