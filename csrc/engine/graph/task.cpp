#include "engine/graph/task.h"

#include <c10/util/accumulate.h>

#include <algorithm>

namespace ext::engine {

void check_fits_a_mask(size_t rank) {
  if (rank > DimMask().size()) {
    throw Unsupported({__func__, __FILE__, __LINE__},
                      "only tensors with up to 64 dims are supported");
  }
}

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
  const DType wanted = view.dtype;
  const DType dtype = program_dtype(wanted);
  Program& body = program();
  // A bool tensor that views other memory can hold any byte.
  return cast({&body, body.append({Op::Load, dtype, add_access(std::move(view))}), dtype}, wanted);
}

Value Task::gather(View view, Value displacement, int64_t span) {
  TORCH_INTERNAL_ASSERT(displacement.dtype == DType::Int64);
  const DType wanted = view.dtype;
  const DType dtype = program_dtype(wanted);
  Program& body = program();
  const uint16_t slot = add_access(std::move(view), span);
  return cast({&body, body.append({Op::Gather, dtype, slot, {displacement.id}}), dtype}, wanted);
}

Value Task::search(View view, int64_t length, Value x, bool right) {
  TORCH_INTERNAL_ASSERT(view.dtype == x.dtype && !is_half(x.dtype) && length > 0);
  Program& body = program();
  const uint16_t slot = add_access(std::move(view), length - 1);
  return {&body,
          body.append({right ? Op::SearchRight : Op::SearchLeft, DType::Int64, slot, {x.id}}),
          DType::Int64};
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
                            node_.reduction() != nullptr ? result_layout_of(view.strides)
                                                         : layout_of(view.sizes, view.strides)});
  stores_.push_back({Op::Store, dtype, slot, {value.id}});
}

template <class Folder>
Reduced Task::fold(Reducer reducer, Value value, DimMask dims, bool with_index) {
  value = widen(value);
  Program& finish =
      node_.kernel.kind
          .emplace<Folder>(Folder{{combine(dims), {{reducer, with_index, value.id}}, {}}})
          .finish;
  Reduced results{{&finish, finish.append({Op::Reduced, program_dtype(value.dtype)}), value.dtype},
                  {}};
  if (with_index) {
    results.index = {&finish, finish.append({Op::ReducedIndex, DType::Int64}), DType::Int64};
  }
  return results;
}

Value Task::reduce(Reducer reducer, Value value, DimMask dims) {
  return fold<Reduction>(reducer, value, dims, /*with_index=*/false).value;
}

Reduced Task::reduce_with_index(Reducer reducer, Value value, DimMask dims) {
  return fold<Reduction>(reducer, value, dims, /*with_index=*/true);
}

Reduced Task::scan(Reducer reducer, Value value, int64_t dim, bool with_index) {
  check_fits_a_mask(sizes_.size());
  return fold<Scan>(reducer, value, DimMask().set(dim), with_index);
}

void Task::scatter(Destination destination, Value value, std::optional<Reducer> reducer) {
  auto& [view, displacement, span, entries, is_shared] = destination;
  TORCH_INTERNAL_ASSERT(displacement.dtype == DType::Int64 && !(reducer && is_half(view.dtype)));
  if (reducer && view.dtype == DType::Bool) {
    reducer = reducer == Reducer::Sum    ? Reducer::Max
              : reducer == Reducer::Prod ? Reducer::Min
                                         : reducer;
  }
  value = cast(value, view.dtype);
  node_.kernel.kind = Scatter{
      combine(entries), reducer, value.id, displacement.id, add_access(std::move(view), span),
      is_shared};
}

void Task::add_dense(View view, bool is_written) {
  node_.kernel.arrays.push_back(
      {.access = {node_.add_buffer(std::move(view.buffer)), view.dtype, view.offset,
                  Layout::contiguous(c10::multiply_integers(view.sizes))},
       .is_written = is_written});
}

void Task::add_matrices(View view, bool is_written) {
  const size_t rows = view.sizes.size() - 2;
  const int64_t row_stride = view.strides[rows];
  const int64_t column_stride = view.strides[rows + 1];
  Access starts{node_.add_buffer(std::move(view.buffer)),
                view.dtype,
                view.offset,
                {},
                (view.sizes[rows] - 1) * row_stride + (view.sizes[rows + 1] - 1) * column_stride};
  for (size_t dim = rows; dim-- > 0;) {
    starts.layout.push({view.sizes[dim], view.strides[dim]});
  }
  node_.kernel.arrays.push_back({std::move(starts), row_stride, column_stride, is_written});
}

Value Task::sums() { return sums(compute_dtype(node_.kernel.arrays[0].access.dtype)); }

Value Task::sums(DType dtype) {
  return {&program(), program().append({Op::Reduced, dtype}), dtype};
}

uint16_t Task::add_access(View view, int64_t span) {
  TORCH_INTERNAL_ASSERT(node_.kernel.folding() == nullptr);
  return program().add_access({node_.add_buffer(std::move(view.buffer)), program_dtype(view.dtype),
                               view.offset, layout_of(view.sizes, view.strides), span});
}

Slabs Task::combine(DimMask dims) {
  TORCH_INTERNAL_ASSERT(stores_.empty());
  check_fits_a_mask(sizes_.size());
  reduced_ = dims;
  Slabs slabs;
  for (const int64_t dim : order_) {
    const int64_t size = sizes_[dim];
    node_.kept.push({size, dims[dim] ? 0 : slabs.inner * slabs.outer});
    (dims[dim] ? slabs.length : slabs.length == 1 ? slabs.inner : slabs.outer) *= size;
  }
  return slabs;
}

Node&& Task::into_node() {
  program().code.append(stores_);
  return std::move(node_);
}

Program& Task::program() {
  Folding* folding = node_.kernel.folding();
  return folding != nullptr ? folding->finish : node_.kernel.body;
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
