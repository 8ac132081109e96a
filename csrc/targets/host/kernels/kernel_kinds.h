// The host's implementation of each kind of kernel. They return when the work is done.
#pragma once

#include "targets/ir/kernel.h"
#include "targets/ir/routines.h"

namespace ext::host {

void run_map(const Kernel& kernel, const Bindings& bindings);
void run_reduce(const Kernel& kernel, const Reduction& reduction, const Bindings& bindings);
void run_scan(const Program& body, const Reduction& scan, const Bindings& bindings);
void run_scatter(const Program& body, const Scatter& scatter, const Bindings& bindings);

size_t scratch_bytes_for(const Sort& sort);
void run_routine(const Sort& sort, std::byte* scratch);

int64_t rows_in_flight(const RowSequence& sequence);
inline size_t scratch_bytes_for(const RowSequence&) { return 0; }
void run_routine(const RowSequence& sequence, std::byte* scratch);

inline size_t scratch_bytes_for(const Convolution&) { return 0; }
void run_routine(const Convolution& convolution, std::byte* scratch);

inline size_t scratch_bytes_for(const Matmul&) { return 0; }
void run_routine(const Matmul& matmul, std::byte* scratch);

}  // namespace ext::host
