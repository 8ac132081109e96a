// The QR factorization, and products of Householder reflectors.
#include <ATen/native/BatchLinearAlgebra.h>
#include <ATen/ops/linalg_qr_meta.h>

#include "aten/linalg/problem.h"

namespace ext::aten {
namespace {

void form_q(const at::Tensor& out, const at::Tensor& reflectors, const at::Tensor& scales) {
  if (scales.size(-1) == 0) {
    fill_with_identity(out);
    return;
  }
  submit({.routine = Routine::FormQ,
          .matrix = reflectors.narrow(-1, 0, scales.size(-1)),
          .steps = scales,
          .result = out});
}

void qr(Outputs& outputs, const at::Tensor& a, std::string_view mode) {
  Inferred<at::meta::structured_linalg_qr>(outputs).meta(a, mode);
  const at::Tensor packed = new_matrices(a, a.size(-2), a.size(-1));
  const at::Tensor scales = new_for_each(a, {std::min(a.size(-2), a.size(-1))}, a.scalar_type());
  submit({.routine = Routine::Qr, .matrix = a, .result = packed, .values = scales});
  const at::Tensor& r = outputs[1];
  Work work(r);
  const Value element = work.read(packed.narrow(-2, 0, r.size(-2)));
  const Value row = work.coordinate(r.dim() - 2);
  work.submit(r, where(row <= work.coordinate(r.dim() - 1), element, constant(element, 0)));
  if (mode != "r") {
    form_q(outputs[0], packed, scales);
  }
}

// ATen's stubs, which work in place.
void geqrf_in_place(const at::Tensor& a, const at::Tensor& scales) {
  submit({.routine = Routine::Qr, .matrix = a, .result = a, .values = scales});
}

at::Tensor& orgqr_in_place(at::Tensor& reflectors, const at::Tensor& scales) {
  form_q(reflectors, reflectors, scales);
  return reflectors;
}

void ormqr_in_place(const at::Tensor& reflectors, const at::Tensor& scales, const at::Tensor& other,
                    bool left, bool transpose) {
  submit({.routine = Routine::ApplyQ,
          .options = option_if(!left, Solver::kFromRight) | option_if(transpose, kAdjoint),
          .matrix = reflectors.narrow(-1, 0, scales.size(-1)),
          .sides = other,
          .steps = scales,
          .result = other});
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  at::native::geqrf_stub.set_privateuse1_dispatch_ptr(geqrf_in_place);
  at::native::orgqr_stub.set_privateuse1_dispatch_ptr(orgqr_in_place);
  at::native::ormqr_stub.set_privateuse1_dispatch_ptr(ormqr_in_place);
  define(library, {"linalg_qr", "", "linalg_qr.out"}, boxed(qr));
  define(library, {"geqrf", "", "geqrf.a"}, SharedWithCpu());
  define(library, {"linalg_householder_product", "", "linalg_householder_product.out"},
         SharedWithCpu());
  define(library, {"ormqr", "", "ormqr.out"}, SharedWithCpu());
}

}  // namespace
}  // namespace ext::aten
