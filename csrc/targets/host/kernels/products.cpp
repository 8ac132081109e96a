// Chooses between our own products and convolutions, and those of LibTorch.
#include "targets/host/kernels/kernel_kinds.h"
#include "targets/host/products/convolution.h"
#include "targets/host/products/library.h"
#include "targets/host/products/matmul.h"

namespace ext::host {
namespace {

void finish(const BoundKernel& bound) {
  if (Landing landing(bound); landing.needs_map()) {
    run(landing.map(landing.place()), Map());
  }
}

}  // namespace

size_t scratch_bytes_for(const BoundKernel& bound, const Product& product) {
  return library_multiplies(bound, product) ? Landing(bound).scratch_bytes() : 0;
}

Author run(const BoundKernel& bound, const Product& product) {
  if (!library_multiplies(bound, product)) {
    multiply(bound, product);
    return Author::Us;
  }
  multiply_by_library(bound, product, Landing(bound));
  finish(bound);
  return Author::Library;
}

size_t scratch_bytes_for(const BoundKernel& bound, const Convolution& convolution) {
  return library_convolves(bound, convolution) ? 0 : scratch_to_convolve(bound, convolution);
}

Author run(const BoundKernel& bound, const Convolution& convolution) {
  if (!library_convolves(bound, convolution)) {
    if (convolve(bound, convolution)) {
      finish(bound);
    }
    return Author::Us;
  }
  Landing landing(bound);
  convolve_by_library(bound, convolution, [&](std::byte* sums) { run(landing.map(sums), Map()); });
  return Author::Library;
}

}  // namespace ext::host
