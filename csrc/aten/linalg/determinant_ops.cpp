// Determinants, from the diagonal of LU's factors.
#include <ATen/ops/_linalg_det_cpu_dispatch.h>
#include <ATen/ops/_linalg_det_meta.h>
#include <ATen/ops/_linalg_slogdet_cpu_dispatch.h>
#include <ATen/ops/_linalg_slogdet_meta.h>
#include <ATen/ops/from_blob.h>

#include "aten/linalg/problem.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

// The gradients reuse the factors. Depending on its version, PyTorch expects those of a contiguous
// real matrix's transpose, so CPU is asked once. `kFactors` is their place among the results.
template <auto kOnCpu, int kFactors>
bool expects_transpose(const at::Tensor& a) {
  static const bool kDoes = [] {
    std::array<float, 4> upper{2, 1, 0, 2};
    const at::Tensor factors = std::get<kFactors>(kOnCpu(at::from_blob(upper.data(), {2, 2})));
    return factors.const_data_ptr<float>()[factors.stride(1)] == 0;
  }();
  return kDoes && a.is_contiguous() && !a.is_complex();
}

// The factors of each matrix, whose diagonal is negated wherever rows were swapped.
class SignedDiagonal {
 public:
  SignedDiagonal(const at::Tensor& a, const at::Tensor& factors, const at::Tensor& pivots)
      : diagonal_(factors.diagonal(0, -2, -1)), pivots_(pivots) {
    submit({.routine = Routine::Lu,
            .matrix = a,
            .result = factors,
            .values = pivots,
            .info = new_for_each(a, {}, at::kInt)});
  }

  // The sum or the product of a function of its elements. A few are spelt out in a map.
  void fold(const at::Tensor& out, Reducer reducer, Value (*function)(Value)) const {
    constexpr int64_t kFew = 8;
    const int64_t order = diagonal_.size(-1);
    const auto term = [&](Work& work, const at::Tensor& elements, const at::Tensor& pivots,
                          Value row) {
      const Value element = work.read(elements);
      return function(where(work.read(pivots) == row, element, -element));
    };
    if (order == 0) {
      out.fill_(reducer == Reducer::Prod ? 1 : 0);
    } else if (order <= kFew) {
      Work work(out);
      Value all{};
      for (int64_t i = 0; i < order; ++i) {
        const Value next = term(work, diagonal_.select(-1, i), pivots_.select(-1, i),
                                work.constant(DType::Int32, i + 1));
        all = i == 0 ? next : reducer == Reducer::Prod ? all * next : all + next;
      }
      work.submit(out, all);
    } else {
      const int64_t last = diagonal_.dim() - 1;
      Work work(diagonal_);
      const Value row = cast(work.coordinate(last), DType::Int32) + 1;
      work.submit(out,
                  work.reduce(reducer, term(work, diagonal_, pivots_, row), DimMask().set(last)));
    }
  }

 private:
  at::Tensor diagonal_;
  at::Tensor pivots_;
};

// Part by part, as a complex division of tiny numbers would overflow.
Value direction_of(Value x) {
  const Value size = abs(x);
  const auto scaled = [&](Value part) { return where(size == 0, 0, part / size); };
  if (is_complex(x.dtype)) {
    const Value re = scaled(real(x));
    return make_complex(re, scaled(imag(x)));
  }
  return where(size > 0, copysign(1, x), 0);
}

void det(Outputs& outputs, const at::Tensor& a) {
  Inferred<at::meta::structured__linalg_det>(outputs).meta(a);
  const bool transposes = expects_transpose<at::cpu::_linalg_det, 1>(a);
  SignedDiagonal(transposes ? a.mT() : a, outputs[1], outputs[2])
      .fold(outputs[0], Reducer::Prod, [](Value x) { return x; });
}

void slogdet(Outputs& outputs, const at::Tensor& a) {
  Inferred<at::meta::structured__linalg_slogdet>(outputs).meta(a);
  const bool transposes = expects_transpose<at::cpu::_linalg_slogdet, 2>(a);
  const SignedDiagonal diagonal(transposes ? a.mT() : a, outputs[2], outputs[3]);
  diagonal.fold(outputs[0], Reducer::Prod, direction_of);
  diagonal.fold(outputs[1], Reducer::Sum, [](Value x) { return log(abs(x)); });
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_linalg_det", "", "_linalg_det.result"}, boxed(det));
  define(library, {"_linalg_slogdet", "", "_linalg_slogdet.sign"}, boxed(slogdet));
}

}  // namespace
}  // namespace ext::aten
