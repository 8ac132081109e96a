// Special functions of two arguments: zeta, the incomplete gammas and the orthogonal polynomials.
#include <ATen/ops/igamma_meta.h>
#include <ATen/ops/igammac_meta.h>

#include "aten/elementwise/pointwise.h"
#include "aten/support/results.h"
#include "engine/formulas/series.h"

namespace ext::aten {
namespace {

using engine::Orthogonal;

struct BinaryFloatMeta : at::TensorIteratorBase {
  void meta(const at::Tensor& self, const at::Tensor& other) {
    build_borrowing_binary_float_op(maybe_get_output(), self, other);
    TORCH_CHECK_NOT_IMPLEMENTED(!at::isReducedFloatingType(common_dtype()), "\"",
                                engine::Call::name(), "\" not implemented for '", common_dtype(),
                                "'");
  }
};

at::Tensor longest_degree(const at::Tensor& n, at::ScalarType type) {
  at::Tensor longest = create_result({}, {}, at::kDouble, n.device());
  Work work(n);
  const Value degree = engine::whole_degree(work.read(n, type));
  work.submit(longest.view(at::DimVector(n.dim(), 1)),
              work.reduce(Reducer::Max, degree, DimMask().set()));
  return longest;
}

void define_polynomial(torch::Library& library, const std::string& name, Orthogonal family,
                       bool is_shifted = false) {
  const std::string op = "special_" + name;
  define(library, {op, "", op + ".out"},
         [=](Outputs& outputs, const at::Tensor& x, const at::Tensor& n) {
           Inferred<BinaryFloatMeta> iterator(outputs);
           iterator.meta(x, n);
           Pointwise work(iterator, name.c_str(), Dtypes::Floating);
           std::optional<Value> longest;
           // The others' recurrences are short, or soon overflow.
           if (n.numel() > 1 && family >= Orthogonal::Laguerre) {
             longest = work.read(longest_degree(n, work.type()));
           }
           const Value given = cast(work.input(0), DType::Float64);
           work.finish(orthogonal_polynomial(family, is_shifted ? given + given - 1 : given,
                                             work.input(1), longest));
         });
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using namespace at::meta;
  binary<structured_igamma>(library, forms_of("igamma"), Dtypes::Floating,
                            in_float<engine::lower_gamma, Value>);
  binary<structured_igammac>(library, forms_of("igammac"), Dtypes::Floating,
                             in_float<engine::upper_gamma, Value>);
  binary<BinaryFloatMeta>(library, {"special_zeta", "", "special_zeta.out"}, Dtypes::Floating,
                          engine::zeta);
  for (int kind = 0; kind < 4; ++kind) {
    const std::string name = std::string("chebyshev_polynomial_") + "tuvw"[kind];
    define_polynomial(library, name, static_cast<Orthogonal>(kind));
    define_polynomial(library, "shifted_" + name, static_cast<Orthogonal>(kind),
                      /*is_shifted=*/true);
  }
  define_polynomial(library, "hermite_polynomial_h", Orthogonal::Hermite);
  define_polynomial(library, "hermite_polynomial_he", Orthogonal::HermiteE);
  define_polynomial(library, "laguerre_polynomial_l", Orthogonal::Laguerre);
  define_polynomial(library, "legendre_polynomial_p", Orthogonal::Legendre);
}

}  // namespace
}  // namespace ext::aten
