// The matrix exponential: a Taylor polynomial of the scaled matrix, which is then squared.
#include <ATen/TensorOperators.h>
#include <ATen/native/LinearAlgebraUtils.h>
#include <ATen/ops/where.h>

#include "aten/linalg/problem.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

// Paterson and Stockmeyer's scheme has so many powers, and as many blocks of terms: degree 16.
constexpr int kPowers = 4;
using Powers = std::array<at::Tensor, kPowers>;  // from the first on

// Up to this 1-norm, the polynomial's backward error is below the rounding of one number.
double largest_norm_for(at::ScalarType real) { return real == at::kFloat ? 2.4 : 0.78; }

double inverse_factorial(int degree) { return 1 / std::tgamma(degree + 1.0); }

// The terms from degree `first` on, divided by that power, plus what lies above them.
at::Tensor block_of_terms(const Powers& powers, int first, const at::Tensor& above) {
  at::Tensor block = new_for_each(above, {above.size(-1), above.size(-1)}, above.scalar_type());
  Work work(block);
  Value sum = work.read(above);
  for (int power = kPowers - 1; power > 0; --power) {
    sum = sum + work.read(powers[power - 1]) * inverse_factorial(first + power);
  }
  const Value row = work.coordinate(1);
  work.submit(block, where(row == work.coordinate(2), sum + inverse_factorial(first), sum));
  return block;
}

at::Tensor taylor_polynomial(const at::Tensor& batch) {
  Powers powers{batch};
  for (int i = 1; i < kPowers; ++i) {
    powers[i] = powers[i - 1].bmm(batch);
  }
  at::Tensor sum = powers.back() * inverse_factorial(kPowers * kPowers);
  for (int first = (kPowers - 1) * kPowers; first > 0; first -= kPowers) {
    sum = powers.back().bmm(block_of_terms(powers, first, sum));
  }
  return block_of_terms(powers, 0, sum);
}

void matrix_exp(Outputs& outputs, const at::Tensor& self) {
  at::native::squareCheckInputs(self, "linalg.matrix_exp");
  at::native::checkFloatingOrComplex(self, "linalg.matrix_exp");
  const int64_t order = self.size(-1);
  if (self.numel() == 0 || order == 1) {
    outputs[0] = self.exp();
    return;
  }
  const at::Tensor batch = self.to(c10::promoteTypes(self.scalar_type(), at::kFloat))
                               .reshape({-1, order, order})
                               .contiguous();
  const at::Tensor norms = batch.abs().sum(1, /*keepdim=*/true).amax(2, /*keepdim=*/true);
  const at::Tensor is_finite = norms.isfinite();
  const at::Tensor squarings =
      at::where(is_finite,
                (norms.log2() - std::log2(largest_norm_for(norms.scalar_type()))).ceil().relu(), 0);
  const auto [fewest, most] = squarings.aminmax();
  const int64_t for_all = fewest.item<int64_t>();
  const int64_t for_some = most.item<int64_t>();
  at::Tensor result =
      taylor_polynomial(batch * at::where(is_finite, (-squarings).exp2(), engine::kNan));
  for (int64_t done = 0; done < for_some; ++done) {
    const at::Tensor square = result.bmm(result);
    result = done < for_all ? square : at::where(squarings > done, square, result);
  }
  outputs.prepare(0, self.sizes(), {}, self.options()).copy_(result.view(self.sizes()));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"linalg_matrix_exp"}, boxed(matrix_exp));
}

}  // namespace
}  // namespace ext::aten
