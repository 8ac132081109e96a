// For a product whose sums a library writes to memory. Its body then runs as a map over them.
#pragma once

#include "targets/ir/kernel.h"

namespace ext {

// The sums are a contiguous array, in the order of the body's iteration. Their dtype and alignment
// depend on the operator alone and not on what fused with it, since a library's bits may follow
// them.
class Landing {
 public:
  explicit Landing(const BoundKernel& bound);

  // A half type if the body only uses them rounded to that.
  DType dtype() const { return dtype_; }
  // An output of the body where one will do, and else the start of the scratch.
  std::byte* place() const;
  size_t scratch_bytes() const;
  // Whether anything is left to do once the sums are in place.
  bool needs_map() const;
  // Whether the body stores the sums and does nothing else.
  bool only_stores() const;
  // The body as a map. It points into this object.
  BoundKernel map(std::byte* sums);

 private:
  const BoundKernel& bound_;
  DType dtype_;
  ValueId sums_ = 0;  // in the body
  const Access* output_ = nullptr;
  Kernel map_;
};

}  // namespace ext
