#include "aten/nn/sliding.h"

#include <ATen/div_rtn.h>
#include <c10/util/accumulate.h>

#include "aten/support/results.h"

namespace ext::aten {
namespace {

// Dense, with the plane's dimensions next to one another.
at::Tensor laid_out_for_windows(const at::Tensor& input, int64_t rank, at::ScalarType type) {
  const at::ScalarType own = input.scalar_type();
  const bool can_stay =
      own == type || (type == at::kFloat && at::isReducedFloatingType(own)) || own == at::kByte;
  const at::Tensor values = can_stay ? input.resolve_neg() : input.to(type).resolve_neg();
  return values.contiguous(rank == input.dim() - 2 ? input.suggest_memory_format()
                                                   : at::MemoryFormat::Contiguous);
}

}  // namespace

int64_t Slide::results_for(int64_t size) const {
  return div_rtn<int64_t>(size + 2 * padding - extent(), stride) + 1;
}

Slide Slides::along(int64_t axis) const {
  const auto pick = [&](at::IntArrayRef numbers) {
    return numbers[numbers.size() == 1 ? 0 : axis];
  };
  return {pick(size), pick(stride.empty() ? size : stride), pick(padding),
          dilation.empty() ? 1 : pick(dilation)};
}

Axis bounded_axis(int64_t taps, int64_t windows, const at::Tensor& like,
                  c10::function_ref<std::pair<Value, Value>(Value)> formula) {
  const at::Tensor bounds = create_result({2, windows}, {}, at::kLong, like.device());
  Work work(bounds);
  const auto [first, end] = formula(work.coordinate(1));
  work.submit(bounds, where(work.coordinate(0) == 0, first, end));
  return {{taps}, bounds};
}

void weigh(Axis& axis, int64_t windows, at::TensorOptions options,
           c10::function_ref<Value(Value, Value)> formula) {
  axis.weights = create_result({windows, axis.slide.taps}, {}, options.dtype().toScalarType(),
                               options.device());
  Work work(axis.weights);
  const Value window = work.coordinate(0);
  work.submit(axis.weights, formula(window, work.coordinate(1)));
}

at::ScalarType outcome_type_for(const at::Tensor& input) {
  if (input.is_floating_point()) {
    return real_type_for(input);
  }
  return input.itemsize() <= 2 ? at::kFloat : at::kLong;
}

void slide(Sliding::Result result, const at::Tensor& out, const at::Tensor& input, const Axes& axes,
           at::ScalarType type, Finish finish) {
  if (out.numel() == 0 || input.numel() == 0) {
    out.zero_();
    return;
  }
  const int64_t rank = std::ssize(axes);
  const at::Tensor dense = laid_out_for_windows(input, rank, type);
  // A plane that is not innermost lies between the batch and the channels.
  const int64_t inner = dense.is_contiguous() ? 1 : dense.size(1);
  const int64_t area = c10::multiply_integers(dense.sizes().slice(dense.dim() - rank));
  Sliding kind{result, dense.numel() / area / inner, inner};
  const int64_t unused = std::ssize(kind.axes) - rank;
  const bool spreads = result == Sliding::Result::Spread;
  at::DimVector order(out.dim());
  for (int64_t dim = 0; dim < out.dim(); ++dim) {
    order[dim] = inner > 1 && dim == 1 ? 1 : out.dim() + 1 - dim;
  }
  Work work(out, order);
  work.add_dense(view_as(dense, dense.sizes(), {}));
  for (int64_t axis = -unused; axis < rank; ++axis) {
    const Axis windows = axis < 0 ? Axis() : axes[axis];
    if (axis >= 0) {
      const auto [taps, stride, padding, dilation] = windows.slide;
      kind.axes[unused + axis] = {(spreads ? out : input).size(axis - rank),
                                  (spreads ? input : out).size(axis - rank),
                                  taps,
                                  stride,
                                  padding,
                                  dilation};
    }
    for (const at::Tensor& table : {windows.bounds, windows.weights}) {
      table.defined() ? work.add_dense(view_as(table, table.sizes(), {})) : work.leave_array_out();
    }
  }
  work.become(kind);
  work.submit(out, finish(work, work.sums(to_dtype(type))));
}

}  // namespace ext::aten
