// The host's implementation of each kind of kernel. They return when the work is done.
#pragma once

#include "targets/target.h"

namespace ext::host {

void run(const BoundKernel& bound, const Map&);
void run(const BoundKernel& bound, const Reduction& reduction);
void run(const BoundKernel& bound, const Scan& scan);
void run(const BoundKernel& bound, const Scatter& scatter);
void run(const BoundKernel& bound, const Sort& sort);
Author run(const BoundKernel& bound, const Product& product);
Author run(const BoundKernel& bound, const Convolution& convolution);
void run(const BoundKernel& bound, const Sliding& sliding);
void run(const BoundKernel& bound, const Bags& bags);
void run(const BoundKernel& bound, const Attention& attention);
void run(const BoundKernel& bound, const AttentionGradient& attention);
Author run(const BoundKernel& bound, const Fourier& fourier);
Author run(const BoundKernel& bound, const Solver& solver);

template <class Kind>
size_t scratch_bytes_for(const BoundKernel&, const Kind&) {
  return 0;
}
size_t scratch_bytes_for(const BoundKernel& bound, const Sort& sort);
size_t scratch_bytes_for(const BoundKernel& bound, const Product& product);
size_t scratch_bytes_for(const BoundKernel& bound, const Convolution& convolution);
size_t scratch_bytes_for(const BoundKernel& bound, const AttentionGradient& attention);

int64_t rows_in_flight(const Job& sequence);
void run_sequence(const Job& sequence);

}  // namespace ext::host
