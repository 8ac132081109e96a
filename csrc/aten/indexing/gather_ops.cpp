// Operators that read at indices: x[i], gather, index_select and take.
#include <ATen/MemoryOverlap.h>
#include <ATen/core/Tensor.h>
#include <ATen/native/IndexKernel.h>
#include <ATen/ops/gather_meta.h>
#include <ATen/ops/index_meta.h>

#include "aten/indexing/indices.h"
#include "aten/support/boxed.h"
#include "aten/support/iterated.h"
#include "aten/support/shapes.h"

namespace ext::aten {
namespace {

using namespace at::meta;
using engine::Fault;

void index(Outputs& outputs, const at::Tensor& self, const IndexList& indices) {
  // ATen would list the mask's coordinates first.
  if (const std::optional<at::Tensor> mask = indices.size() == 1 ? indices.get(0) : std::nullopt;
      mask && mask->scalar_type() == at::kBool && self.dim() > 0 && mask->sizes() == self.sizes() &&
      outputs.form() == Outputs::Form::Functional) {
    outputs[0] = self.masked_select(*mask);
    return;
  }
  Inferred<structured_index_Tensor> iterator(outputs);
  const auto indexed = iterator.meta(self, indices);
  if (iterator.numel() == 0) {
    return;
  }
  const at::Tensor& places = iterator.tensor(1);
  Work work(outputs[0]);
  work.submit(outputs[0], displacement_of(work, "index", iterator, indexed.sizes, indexed.strides)
                              .gather(self, places.sizes(), places.strides()));
}

void gather(Outputs& outputs, const at::Tensor& self, int64_t dim, const at::Tensor& index,
            bool sparse_grad) {
  Inferred<structured_gather>(outputs).meta(self, dim, index, sparse_grad);
  if (index.numel() == 0) {
    return;
  }
  const at::Tensor source = at_least_1d(self);
  const at::Tensor out = at_least_1d(outputs[0]);
  dim = at::maybe_wrap_dim(dim, source.dim());
  Work work(out);
  work.submit(out, Displacement(work, "gather", Fault::Runtime, /*wraps=*/false)
                       .add(work.read(index), source.size(dim), source.stride(dim))
                       .gather(source, out.sizes(), strides_without(source, dim)));
}

void index_select(Outputs& outputs, const at::Tensor& self, int64_t dim, const at::Tensor& index) {
  dim = at::maybe_wrap_dim(dim, self.dim());
  TORCH_CHECK_INDEX(index.dim() <= 1, "index_select(): Index is supposed to be a vector");
  TORCH_CHECK(self.dim() > 0 || index.numel() == 1,
              "index_select(): Index to scalar can have only 1 value, got ", index.numel(),
              " value(s)");
  TORCH_CHECK(index.scalar_type() == at::kLong || index.scalar_type() == at::kInt,
              "index_select(): Expected dtype int32 or int64 for index");
  check_out_of_selection("index_select", outputs[0], self, index);
  at::DimVector sizes(self.sizes());
  if (self.dim() > 0) {
    sizes[dim] = index.numel();
  }
  const at::Tensor out = at_least_1d(outputs.prepare(0, sizes, {}, self.options()));
  const at::Tensor source = at_least_1d(self);
  TORCH_CHECK(index.numel() == 0 || source.size(dim) > 0,
              "index_select(): self indexing axis dim should be positive");
  // CPU's type of error depends on which of its loops runs.
  const Fault fault = dim == 1 && out.is_contiguous() ? Fault::Runtime : Fault::Index;
  if (out.numel() == 0) {
    if (index.numel() > 0 && fault == Fault::Runtime) {
      Work check(index);
      Displacement(check, "index_select", fault, /*wraps=*/false)
          .add(check.read(index), source.size(dim), 1);
      check.submit();
    }
    return;
  }
  Work work(out);
  work.submit(
      out, Displacement(work, "index_select", fault, /*wraps=*/false)
               .add(work.read(along(index, dim, out.dim())), source.size(dim), source.stride(dim))
               .gather(source, out.sizes(), strides_without(source, dim)));
}

void take(at::TensorIterator& iterator, const at::TensorBase& self) {
  Iterated work(iterator);
  work.finish(Displacement(work, "take", Fault::Index, /*wraps=*/true)
                  .add_position(work.operand(1), self)
                  .gather(self, {}, {}));
}

void assert_true(const at::Tensor& self, std::string_view message) {
  TORCH_CHECK(self.numel() == 1, "Boolean value of Tensor with ",
              self.numel() == 0 ? "no values" : "more than one value", " is ambiguous");
  Work work(self);
  raise_if(!work.read(self, at::kBool), message.empty() ? "Assertion is failed" : message);
  work.submit();
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_pure(library, {"index.Tensor", "", "index.Tensor_out"}, boxed(index));
  define_pure(library, {"gather", "", "gather.out"}, boxed(gather));
  define_pure(library, {"index_select", "", "index_select.out"}, boxed(index_select));
  define(library, {"take", "", "take.out"}, SharedWithCpu());
  at::native::take_stub.set_privateuse1_dispatch_ptr(take);
  define(library, {"_assert_async.msg"},
         boxed(+[](Outputs&, const at::Tensor& self, std::string_view message) {
           assert_true(self, message);
         }));
  define(library, {"_assert_async"}, boxed(+[](Outputs&, const at::Tensor& self) {
           assert_true(self, "Expected Tensor with single nonzero value, but got zero");
         }));
}

}  // namespace
}  // namespace ext::aten
