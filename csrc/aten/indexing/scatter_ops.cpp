// Operators that write at indices. Where indices repeat, they take effect in order.
#include <ATen/Context.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/core/Tensor.h>
#include <ATen/native/IndexKernel.h>
#include <ATen/native/ReductionType.h>
#include <ATen/native/TensorAdvancedIndexingUtils.h>
#include <ATen/ops/index_add_meta.h>
#include <ATen/ops/index_copy_meta.h>
#include <ATen/ops/index_meta.h>
#include <ATen/ops/put_native.h>
#include <ATen/ops/scatter_add_meta.h>
#include <ATen/ops/scatter_meta.h>
#include <ATen/ops/scatter_reduce_meta.h>
#include <c10/util/strides.h>

#include "aten/indexing/indices.h"
#include "aten/support/boxed.h"
#include "aten/support/halves.h"
#include "aten/support/iterated.h"
#include "aten/support/results.h"
#include "aten/support/shapes.h"

namespace ext::aten {
namespace {

using namespace at::meta;
using at::native::ReductionType;
using engine::Fault;
using ValueOf = c10::function_ref<Value(Work&)>;

constexpr std::optional<Reducer> sum_if(bool accumulate) {
  return accumulate ? std::optional(Reducer::Sum) : std::nullopt;
}

// Scatters into a tensor with the strides of the one that is updated. If `from` is defined, the
// values are its elements at the same places.
using Write =
    c10::function_ref<void(const at::Tensor& to, std::optional<Reducer>, const at::Tensor& from)>;

bool touches_few_halves(const at::Tensor& self, int64_t touched) {
  return at::isReducedFloatingType(self.scalar_type()) && touched < self.numel() / 8 &&
         self.is_non_overlapping_and_dense();
}

// As update_in_float, but only the elements that it touches are converted.
void combine_few_in_float(const at::Tensor& self, Reducer reducer, Write write) {
  const at::Tensor wide = create_result(self.sizes(), self.strides(), at::kFloat, self.device());
  write(wide, {}, self);
  write(wide, reducer, {});
  write(self, {}, wide);
}

// The work runs over `sizes`, and the index chooses along one dimension of `self`.
struct IndexedUpdate {
  const char* op;
  Fault fault;
  int64_t dim;
  at::Tensor index;  // broadcasts to the sizes
  at::DimVector sizes;

  void apply(const at::Tensor& self, std::optional<Reducer> reducer, ValueOf value) const {
    if (c10::multiply_integers(sizes) == 0) {
      return;
    }
    const auto write = [&](const at::Tensor& to, std::optional<Reducer> how,
                           const at::Tensor& from) {
      bool is_shared = true;
      for (int64_t other = 0; other < index.dim(); ++other) {
        is_shared &= other == dim || index.size(other) == 1 || index.stride(other) == 0;
      }
      Work work(to, sizes, c10::contiguous_strides(sizes));
      const at::DimVector strides = strides_without(to, dim);
      Displacement where(work, op, fault, /*wraps=*/false);
      where.add(work.read(index), to.size(dim), to.stride(dim));
      where.scatter(to, sizes, strides,
                    from.defined() ? where.gather(from, sizes, strides) : value(work), how,
                    is_shared);
    };
    if (!reducer) {
      write(at_least_1d(self), {}, {});
    } else if (touches_few_halves(self, c10::multiply_integers(sizes))) {
      combine_few_in_float(self, *reducer, write);
    } else {
      update_in_float(at_least_1d(self), [&](const at::Tensor& to) { write(to, reducer, {}); });
    }
  }
};

const at::Tensor& starting_from(const at::Tensor& self, const at::Tensor& out) {
  return out.copy_(self);
}

IndexedUpdate by_element(const at::Tensor& self, int64_t dim, const at::Tensor& index) {
  const at::Tensor indices = at_least_1d(index);
  return {"scatter", Fault::Runtime, at::maybe_wrap_dim(dim, self.dim()), indices,
          at::DimVector(indices.sizes())};
}

// The source may be larger than the index.
void scatter_source(const at::Tensor& out, const IndexedUpdate& update, const at::Tensor& source,
                    std::optional<Reducer> reducer) {
  update.apply(out, reducer, [&](Work& work) {
    return work.read(source.as_strided(update.sizes, at_least_1d(source).strides()));
  });
}

Reducer reducer_for(ReductionType type) {
  return type == ReductionType::MAX    ? Reducer::Max
         : type == ReductionType::MIN  ? Reducer::Min
         : type == ReductionType::PROD ? Reducer::Prod
                                       : Reducer::Sum;
}

template <class Meta, bool kAdd>
void scatter(Outputs& outputs, const at::Tensor& self, int64_t dim, const at::Tensor& index,
             const at::Tensor& source) {
  Inferred<Meta>(outputs).meta(self, dim, index, source);
  scatter_source(starting_from(self, outputs[0]), by_element(self, dim, index), source,
                 sum_if(kAdd));
}

void scatter_with_reduce(Outputs& outputs, const at::Tensor& self, int64_t dim,
                         const at::Tensor& index, const at::Tensor& source,
                         std::string_view reduce) {
  Inferred<structured_scatter_reduce>(outputs).meta(self, dim, index, source, reduce);
  scatter_source(starting_from(self, outputs[0]), by_element(self, dim, index), source,
                 reduce == "add" ? Reducer::Sum : Reducer::Prod);
}

template <class Meta, class... Reduce>
void scatter_number(Outputs& outputs, const at::Tensor& self, int64_t dim, const at::Tensor& index,
                    const at::Scalar& number, Reduce... reduce) {
  Inferred<Meta>(outputs).meta(self, dim, index, number, reduce...);
  std::optional<Reducer> reducer;
  ((reducer = reduce == "add" ? Reducer::Sum : Reducer::Prod), ...);
  by_element(self, dim, index).apply(starting_from(self, outputs[0]), reducer, [&](Work& work) {
    return work.number(number, self.scalar_type());
  });
}

void scatter_reduce(Outputs& outputs, const at::Tensor& self, int64_t dim, const at::Tensor& index,
                    const at::Tensor& source, std::string_view reduce, bool include_self) {
  Inferred<structured_scatter_reduce_two>(outputs).meta(self, dim, index, source, reduce,
                                                        include_self);
  const ReductionType type = at::native::get_reduction_enum(reduce);
  const Reducer reducer = reducer_for(type);
  check_dtype("scatter_reduce",
              type == ReductionType::MEAN                          ? Dtypes::Numbers
              : reducer == Reducer::Min || reducer == Reducer::Max ? Dtypes::Real
                                                                   : Dtypes::All,
              self.scalar_type());
  const IndexedUpdate update = by_element(self, dim, index);
  const auto combine = [&](const at::Tensor& out) {
    if (!include_self) {
      // Of minima and maxima, any one of the values will do to start from.
      reducer == Reducer::Min || reducer == Reducer::Max
          ? scatter_source(out, update, source, {})
          : update.apply(out, {}, [&](Work& work) {
              return work.integer(reducer == Reducer::Prod ? 1 : 0);
            });
    }
    scatter_source(out, update, source, reducer);
    if (type == ReductionType::MEAN) {
      const at::Tensor counts =
          out.new_full(out.sizes(), include_self ? 1 : 0, at::TensorOptions(at::kLong));
      update.apply(counts, Reducer::Sum, [](Work& work) { return work.integer(1); });
      const bool is_whole = at::isIntegralType(out.scalar_type(), /*includeBool=*/false);
      // As on CPU, narrow integers count in their own dtype, and can wrap around to 0.
      const at::Tensor divisors = counts.to(out.scalar_type());
      out.div_(divisors.masked_fill_(divisors.eq(0), 1),
               is_whole ? std::optional<std::string_view>("floor") : std::nullopt);
    }
  };
  const at::Tensor& out = starting_from(self, outputs[0]);
  // A mean's sum must not be rounded.
  type == ReductionType::MEAN ? update_in_float(out, combine) : combine(out);
}

IndexedUpdate by_slice(const char* op, Fault fault, int64_t dim, const at::Tensor& index,
                       const at::Tensor& source) {
  const at::Tensor slices = at_least_1d(source);
  return {op, fault, dim, along(index, dim, slices.dim()), at::DimVector(slices.sizes())};
}

void index_add(Outputs& outputs, const at::Tensor& self, int64_t dim, const at::Tensor& index,
               const at::Tensor& source, const at::Scalar& alpha) {
  dim = Inferred<structured_index_add>(outputs).meta(self, dim, index, source, alpha).dim;
  // CPU's type of error depends on which of its loops runs.
  const bool is_default = alpha.isIntegral(/*includeBool=*/false) && alpha.equal(1);
  const bool scatters = self.dim() > 1 && (dim == 0 || dim == self.dim() - 1) &&
                        index.scalar_type() == at::kLong && alpha.equal(1.0);
  by_slice("index_add", scatters ? Fault::Runtime : Fault::Index, dim, index, source)
      .apply(starting_from(self, outputs[0]), Reducer::Sum, [&](Work& work) {
        const Value term = widen(work.read(source));
        return is_default ? term : term * widen(work.number(alpha, source.scalar_type()));
      });
}

void index_copy(Outputs& outputs, const at::Tensor& self, int64_t dim, const at::Tensor& index,
                const at::Tensor& source) {
  dim = Inferred<structured_index_copy>(outputs).meta(self, dim, index, source).dim;
  by_slice("index_copy", Fault::Index, dim, index, source)
      .apply(starting_from(self, outputs[0]), {}, [&](Work& work) { return work.read(source); });
}

void index_fill(at::TensorIterator& iterator, int64_t, int64_t size, int64_t stride,
                const at::Scalar& number) {
  if (iterator.numel() > 0) {
    Iterated work(iterator);
    Displacement(work, "index_fill", Fault::Index, /*wraps=*/true)
        .add(work.operand(1), size, stride)
        .scatter(iterator.tensor_base(0), work.sizes(), work.strides(0),
                 work.number(number, iterator.dtype()), {}, /*is_shared=*/true);
  }
}

// x[i] = y has the errors and the shape of x[i], whose result never gets memory.
void index_put(const at::Tensor& self, const IndexList& indices, const at::Tensor& values,
               bool accumulate) {
  Outputs unused;
  Inferred<structured_index_Tensor> reading(unused);
  const auto indexed = reading.meta(self, indices);
  const at::Tensor& places = reading.tensor(1);
  TORCH_CHECK(at::is_expandable_to(values.sizes(), places.sizes()),
              "shape mismatch: value tensor of shape ", values.sizes(),
              " cannot be broadcast to indexing result of shape ", places.sizes());
  TORCH_CHECK(values.dtype() == self.dtype(),
              "Index put requires the source and destination dtypes match, got ",
              self.scalar_type(), " for the destination and ", values.scalar_type(),
              " for the source.");
  if (places.numel() == 0) {
    return;
  }
  const auto write = [&](const at::Tensor& to, std::optional<Reducer> reducer,
                         const at::Tensor& from) {
    Work work(to, places.sizes(), c10::contiguous_strides(places.sizes()));
    Displacement where =
        displacement_of(work, "index_put", reading, indexed.sizes, indexed.strides);
    where.scatter(
        to, places.sizes(), places.strides(),
        from.defined() ? where.gather(from, places.sizes(), places.strides()) : work.read(values),
        reducer, /*is_shared=*/true);
  };
  if (!accumulate || !at::isReducedFloatingType(self.scalar_type())) {
    write(self, sum_if(accumulate), {});
  } else if (touches_few_halves(self, places.numel())) {
    combine_few_in_float(self, Reducer::Sum, write);
  } else {
    update_in_float(self, [&](const at::Tensor& wide) {
      index_put(wide, indices, values.to(at::kFloat), accumulate);
    });
  }
}

void put(at::TensorIterator& iterator, const at::TensorBase& self, bool accumulate) {
  Iterated work(iterator);
  Displacement(work, "put", Fault::Index, /*wraps=*/true)
      .add_position(work.operand(1), self)
      .scatter(self, work.sizes(), at::DimVector(work.sizes().size(), 0), work.operand(0),
               sum_if(accumulate), /*is_shared=*/true);
}

void index_put_impl(Outputs&, const at::Tensor& self, const IndexList& indices,
                    const at::Tensor& values, bool accumulate) {
  TORCH_CHECK_INDEX(std::ssize(indices) <= self.dim(), "too many indices for tensor of dimension ",
                    self.dim(), " (got ", indices.size(), ")");
  at::assert_no_overlap(self, values);
  for (const std::optional<at::Tensor> index : indices) {
    if (index && index->defined()) {
      at::assert_no_overlap(self, *index);
    }
  }
  // x[mask] = y needs no count of the mask, which would wait for the device.
  if (!accumulate && values.dim() == 0 && values.dtype() == self.dtype() && !indices.empty()) {
    const auto [is_fill, mask] = at::native::canDispatchToMaskedFill(self, indices, at::empty({}));
    if (is_fill && mask.defined() && mask.scalar_type() == at::kBool) {
      self.masked_fill_(mask, values);
      return;
    }
  }
  index_put(self, indices, values, accumulate);
}

void put_(Outputs&, const at::Tensor& self, const at::Tensor& index, const at::Tensor& source,
          bool accumulate) {
  const bool widens = accumulate && self.dtype() == source.dtype();
  const auto update = [&](at::Tensor to) {
    at::native::put_(to, index, widens ? source.to(to.scalar_type()) : source, accumulate);
  };
  // ATen refuses a put_ that replaces, where it is asked to be deterministic.
  if (widens && index.scalar_type() == at::kLong &&
      !at::globalContext().deterministicAlgorithms() && touches_few_halves(self, index.numel())) {
    at::Tensor wide = create_result(self.sizes(), self.strides(), at::kFloat, self.device());
    at::native::put_(wide, index, self.take(index).to(at::kFloat), /*accumulate=*/false);
    update(wide);
    self.put_(index, wide.take(index).to(self.scalar_type()));
  } else {
    widens ? update_in_float(self, update) : update(self);
  }
}

void unfold_backward(Outputs& outputs, const at::Tensor& gradient, at::IntArrayRef sizes,
                     int64_t dim, int64_t size, int64_t step) {
  TORCH_CHECK_VALUE(step > 0, "step is ", step, " but must be > 0");
  update_in_float(
      outputs.prepare(0, sizes, {}, gradient.options()).zero_(), [&](const at::Tensor& out) {
        const at::Tensor windows = out.unfold(dim, size, step);
        if (step >= size || out.dim() == 0 || windows.numel() == 0) {
          windows.copy_(gradient);
          return;
        }
        TORCH_CHECK(gradient.sizes() == windows.sizes(), "The gradient of unfold has sizes ",
                    gradient.sizes(), ", but its result ", windows.sizes());
        dim = at::maybe_wrap_dim(dim, out.dim());
        at::DimVector places(windows.dim(), 0);
        places[dim] = step;
        places.back() = 1;
        at::DimVector strides = strides_without(windows, dim);
        strides.back() = 0;
        Work work(gradient);
        Displacement(work, "unfold_backward", Fault::Runtime, /*wraps=*/false)
            .add(work.index(places), out.size(dim), out.stride(dim))
            .scatter(out, windows.sizes(), strides, work.read(gradient), Reducer::Sum,
                     /*is_shared=*/true);
      });
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_pure(library, forms_of("scatter.src", "src_out"),
              boxed(scatter<structured_scatter_src, false>));
  define_pure(library, forms_of("scatter_add"), boxed(scatter<structured_scatter_add, true>));
  define_pure(library, forms_of("scatter.reduce", "reduce_out"), boxed(scatter_with_reduce));
  define_pure(library, forms_of("scatter.value", "value_out"),
              boxed(+[](Outputs& outputs, const at::Tensor& self, int64_t dim,
                        const at::Tensor& index, const at::Scalar& number) {
                scatter_number<structured_scatter_value>(outputs, self, dim, index, number);
              }));
  define_pure(
      library, forms_of("scatter.value_reduce", "value_reduce_out"),
      boxed(+[](Outputs& outputs, const at::Tensor& self, int64_t dim, const at::Tensor& index,
                const at::Scalar& number, std::string_view reduce) {
        scatter_number<structured_scatter_value_reduce>(outputs, self, dim, index, number, reduce);
      }));
  define_pure(library, forms_of("scatter_reduce.two", "two_out"), boxed(scatter_reduce));
  define_pure(library, forms_of("index_add"), boxed(index_add));
  define_pure(library, forms_of("index_copy"), boxed(index_copy));
  define_pure(library, {"", "_index_put_impl_"}, boxed(index_put_impl));
  define(library, {"", "put_"}, boxed(put_));
  define(library, {"unfold_backward"}, boxed(unfold_backward));
  define(library, {"", "index_fill_.int_Scalar"}, SharedWithCpu());
  define(library, {"", "index_fill_.int_Tensor"}, SharedWithCpu());
  at::native::index_fill_stub.set_privateuse1_dispatch_ptr(index_fill);

  at::native::put_stub.set_privateuse1_dispatch_ptr(put);
}

}  // namespace
}  // namespace ext::aten
