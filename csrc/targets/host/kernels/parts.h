// Kernels that one thread runs a part of at a time, as a row sequence needs.
#pragma once

#include <memory>

#include "targets/ir/kernel.h"

namespace ext::host {

class PartRunner {
 public:
  virtual ~PartRunner() = default;

  // From a pool of the thread, which must also delete it. In a fragmented heap, malloc takes longer
  // to find so large a block than a short sequence takes to run.
  static void* operator new(size_t bytes);
  static void operator delete(void* memory, size_t bytes);

  // The positions are whole rows of the sequence, whose locals are moved back by `rewound` rows.
  virtual void run(int64_t begin, int64_t end, int64_t rewound) = 0;
};

// See Schedule for `lead`.
std::unique_ptr<PartRunner> map_in_parts(const BoundKernel& map, int64_t lead, bool is_last);
std::unique_ptr<PartRunner> reduce_in_parts(const BoundKernel& bound, const Reduction& reduction,
                                            int64_t lead);

}  // namespace ext::host
