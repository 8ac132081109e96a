// The blocking around the microkernel. It knows no instruction set.
#pragma once

#include "targets/host/products/matrix.h"
#include "targets/host/products/outlet.h"

namespace ext::host {

template <class T>
struct Multiplication {
  Factor<T> left;
  Factor<T> right;
  int64_t batch;
  int64_t depth;
  Placement placement;
};

// Runs the kernel's body over the product.
template <class T>
void multiply_in_patches(const BoundKernel& bound, const Multiplication<T>& product);

}  // namespace ext::host
