// Softmax, its logarithm, and their gradients.
#include <ATen/OpMathType.h>
#include <ATen/ops/_log_softmax_backward_data_meta.h>
#include <ATen/ops/_log_softmax_meta.h>
#include <ATen/ops/_softmax_backward_data_meta.h>
#include <ATen/ops/_softmax_meta.h>

#include "aten/reductions/reducing.h"
#include "aten/support/define.h"

namespace ext::aten {
namespace {

using namespace at::meta;

// With Safe, a row that is masked out whole gives zeros.
enum class Softmax { Plain, Safe, Log };

void write_softmax(Softmax form, const at::Tensor& out, const at::Tensor& self, int64_t dim) {
  if (self.numel() == 0) {
    return;
  }
  check_dtype("softmax", Dtypes::Floating, self.scalar_type());
  const at::ScalarType type = at::toOpMathType(self.scalar_type());
  const DimMask dims = mask_of(self, dim);
  const at::Tensor highest = create_reduced(self, dims, type);
  Work search(self);
  const Value found = search.reduce(Reducer::Max, search.read(self, type), dims);
  search.submit(highest, form == Softmax::Safe
                             ? where(found == -INFINITY, constant(found, 0), found)
                             : found);
  const auto shifted = [&](Work& work) {
    const Value x = work.read(self, type);
    return x - work.read(highest);
  };

  // Where the result has room for the exponentials, they are computed once.
  const bool keeps_terms = form != Softmax::Log && out.scalar_type() == type;
  if (keeps_terms) {
    Work work(out);
    write_result(work, out, exp(shifted(work)));
    work.submit();
  }
  const auto term = [&](Work& work) { return keeps_terms ? work.read(out) : exp(shifted(work)); };
  const at::Tensor by_row = create_reduced(self, dims, type);
  Work add(keeps_terms ? out : self);
  const Value total = add.reduce(Reducer::Sum, term(add), dims);
  add.submit(by_row, form == Softmax::Log    ? log(total)
                     : form == Softmax::Safe ? where(total == 0, total, 1 / total)
                                             : 1 / total);

  Work work(out);
  const Value by = work.read(by_row);
  write_result(work, out, form == Softmax::Log ? shifted(work) - by : term(work) * by);
  work.submit();
}

template <class Meta, Softmax kForm>
void softmax(Outputs& outputs, const at::Tensor& self, int64_t dim, bool half_to_float) {
  Inferred<Meta>(outputs).meta(self, dim, half_to_float);
  write_softmax(kForm, outputs[0], self, dim);
}

void safe_softmax(Outputs& outputs, const at::Tensor& self, int64_t dim,
                  std::optional<at::ScalarType> type) {
  softmax<structured__softmax, Softmax::Safe>(outputs, type ? self.to(*type) : self, dim,
                                              /*half_to_float=*/false);
}

template <class Meta, bool kLog>
void softmax_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& output,
                      int64_t dim, at::ScalarType input_type) {
  TORCH_CHECK(gradient.sizes() == output.sizes() && gradient.device() == output.device(),
              "The gradient of softmax has sizes ", gradient.sizes(), " on ", gradient.device(),
              ", but its output ", output.sizes(), " on ", output.device());
  Inferred<Meta>(outputs).meta(gradient, output, dim, input_type);
  if (output.numel() == 0) {
    return;
  }
  check_dtype("softmax_backward", Dtypes::Floating, gradient.scalar_type());
  const at::ScalarType type = at::toOpMathType(gradient.scalar_type());
  const at::Tensor total =
      reduce_keeping_dims(Reducer::Sum, output, mask_of(output, dim), type, [&](Work& work) {
        const Value term = work.read(gradient, type);
        return kLog ? term : term * work.read(output, type);
      });
  Work work(outputs[0]);
  const Value incoming = work.read(gradient, type);
  const Value y = work.read(output, type);
  const Value sum = work.read(total, type);
  write_result(work, outputs[0], kLog ? incoming - exp(y) * sum : (incoming - sum) * y);
  work.submit();
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_pure(library, {"_softmax", "", "_softmax.out"},
              softmax<structured__softmax, Softmax::Plain>);
  define_pure(library, {"_log_softmax", "", "_log_softmax.out"},
              softmax<structured__log_softmax, Softmax::Log>);
  define_pure(library, {"_safe_softmax"}, safe_softmax);
  define_pure(library, {"_softmax_backward_data", "", "_softmax_backward_data.out"},
              softmax_backward<structured__softmax_backward_data, false>);
  define_pure(library, {"_log_softmax_backward_data", "", "_log_softmax_backward_data.out"},
              softmax_backward<structured__log_softmax_backward_data, true>);
}

}  // namespace
}  // namespace ext::aten
