// The operators that pick or place the elements that a mask names.
#include <ATen/ExpandUtils.h>
#include <ATen/core/Tensor.h>

#include "aten/indexing/indices.h"
#include "aten/indexing/ranks.h"
#include "aten/support/boxed.h"
#include "engine/schedule/device.h"

namespace ext::aten {
namespace {

// For each element of a mask, how many are set up to and including it, in row-major order.
class Ranks {
 public:
  explicit Ranks(const at::Tensor& mask)
      : mask_(mask.contiguous()),
        ranks_(mask_.view(-1)
                   .cumsum(0, mask.numel() <= INT32_MAX ? at::kInt : at::kLong)
                   .view(mask.sizes())) {}

  // Waits for the device.
  int64_t total() const { return ranks_.numel() == 0 ? 0 : ranks_.view(-1)[-1].item<int64_t>(); }

  // Counts the set elements from 0, and is -1 at the others.
  Value place(Work& work) const {
    const Value rank = work.read(ranks_);
    return where(work.read(mask_), rank, constant(rank, 0)) - 1;
  }

  void compact(const at::Tensor& to, c10::function_ref<Value(Work&)> value) const {
    if (to.numel() > 0) {
      at::assert_no_internal_overlap(to);
      Work work(mask_);
      const Value row = place(work);
      scatter_distinct(work, to, row, value(work));
    }
  }

 private:
  at::Tensor mask_;
  at::Tensor ranks_;
};

at::Tensor positions_of_set(const at::Tensor& mask, int64_t total) {
  at::Tensor positions = mask.new_empty({total}, at::TensorOptions(at::kLong));
  list_set_elements(positions, mask);
  return positions;
}

// A row for each row-major position.
void write_coordinates(const at::Tensor& out, const at::Tensor& positions, at::IntArrayRef sizes) {
  at::assert_no_internal_overlap(out);
  Work work(positions);
  Value rest = work.read(positions);
  for (int64_t dim = std::ssize(sizes) - 1; dim > 0; --dim) {
    const Value size = work.integer(sizes[dim]);
    // Vector units divide no integers. This is exact for any mask that fits in memory.
    const Value above = cast(cast(rest, DType::Float64) / cast(size, DType::Float64), DType::Int64);
    work.write(out.select(1, dim), rest - above * size);
    rest = above;
  }
  work.submit(out.select(1, 0), rest);
}

void nonzero(Outputs& outputs, const at::Tensor& self) {
  TORCH_CHECK(!outputs[0].defined() || outputs[0].scalar_type() == at::kLong,
              "nonzero: Expected out tensor to have scalar type Long but got scalar type",
              outputs[0].scalar_type());
  // Its sizes stay, where an out= that is `self` changes those of `self`.
  const at::Tensor mask = self.to(at::kBool).contiguous();
  const auto prepare = [&](int64_t total) -> const at::Tensor& {
    return outputs.prepare(0, {total, mask.dim()}, {1, total}, mask.options().dtype(at::kLong));
  };
  if (engine::compacts_masks()) {
    const at::Tensor& out = prepare(mask.count_nonzero().item<int64_t>());
    if (out.numel() > 0 && mask.dim() == 1 && out.is_contiguous()) {
      list_set_elements(out, mask);
    } else if (out.numel() > 0) {
      write_coordinates(out, positions_of_set(mask, out.size(0)), mask.sizes());
    }
    return;
  }
  const Ranks ranks(mask);
  const int64_t total = ranks.total();
  const at::Tensor& out = prepare(total);
  // Where few are set, dividing their positions is cheaper than a pass for each dimension.
  if (mask.dim() > 1 && total > 0 && total < mask.numel() / 8) {
    const at::Tensor positions = out.new_empty({total});
    ranks.compact(positions, [](Work& work) { return work.position(); });
    write_coordinates(out, positions, mask.sizes());
    return;
  }
  for (int64_t dim = 0; dim < mask.dim(); ++dim) {
    ranks.compact(out.select(1, dim), [&](Work& work) { return work.coordinate(dim); });
  }
}

void nonzero_static(Outputs& outputs, const at::Tensor& self, int64_t size, int64_t filler) {
  TORCH_CHECK(size >= 0, "nonzero_static: 'size' must be a non-negative integer");
  const at::Tensor found = self.nonzero().slice(0, 0, size);
  const at::Tensor& out = outputs.prepare(0, {size, self.dim()}, {}, found.options());
  out.slice(0, 0, found.size(0)).copy_(found);
  out.slice(0, found.size(0)).fill_(filler);
}

void masked_select(Outputs& outputs, const at::Tensor& self, const at::Tensor& mask) {
  TORCH_CHECK(mask.scalar_type() == at::kBool, "masked_select: expected BoolTensor for mask");
  check_out_of_selection("masked_select", outputs[0], self, mask);
  const at::DimVector sizes = at::infer_size_dimvector(mask.sizes(), self.sizes());
  const at::Tensor whole = mask.expand(sizes).contiguous();
  if (!engine::compacts_masks()) {
    const Ranks ranks(whole);
    ranks.compact(outputs.prepare(0, {ranks.total()}, {}, self.options()),
                  [&](Work& work) { return work.read(self); });
    return;
  }
  const int64_t total = whole.count_nonzero().item<int64_t>();
  const at::Tensor& out = outputs.prepare(0, {total}, {}, self.options());
  if (total > 0) {
    const at::Tensor positions = positions_of_set(whole, total);
    const at::Tensor source = self.expand(sizes);
    Work work(positions);
    work.submit(out, Displacement(work, "masked_select", engine::Fault::Index, /*wraps=*/false)
                         .add_position(work.read(positions), source)
                         .gather(source, {}, {}));
  }
}

void masked_scatter(Outputs&, const at::Tensor& self, const at::Tensor& mask,
                    const at::Tensor& source) {
  constexpr const char* kTooFew = "Number of elements of source < number of ones in mask";
  at::assert_no_internal_overlap(self);
  TORCH_CHECK(self.dtype() == source.dtype(),
              "masked_scatter: expected self and source to have same dtypes but got",
              self.scalar_type(), " and ", source.scalar_type());
  const at::Tensor expanded = mask.expand(self.sizes());
  TORCH_CHECK(mask.scalar_type() == at::kBool,
              "masked_scatter_ only supports boolean masks, but got mask with dtype ",
              mask.scalar_type());
  const Ranks ranks(expanded);
  if (source.numel() == 0) {
    TORCH_CHECK(ranks.total() == 0, kTooFew);
    return;
  }
  const at::Tensor elements = source.reshape(-1);
  Work work(self);
  const Value place = cast(ranks.place(work), DType::Int64);
  const Value is_left = place < work.integer(source.numel());
  raise_if(!is_left, kTooFew);
  const Value taken = take_along(work, elements, {1}, 0, place);
  work.submit(self, where(is_left & (place >= 0), taken, work.read(self)));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"nonzero", "", "nonzero.out"}, boxed(nonzero));
  define(library, {"nonzero_static", "", "nonzero_static.out"}, boxed(nonzero_static));
  define(library, {"masked_select", "", "masked_select.out"}, boxed(masked_select));
  define(library, {"", "masked_scatter_"}, boxed(masked_scatter));
}

}  // namespace
}  // namespace ext::aten
