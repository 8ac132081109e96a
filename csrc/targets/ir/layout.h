// Maps from a position in an iteration to an offset in memory.
#pragma once

#include <c10/util/SmallVector.h>

#include <cstdint>

namespace ext {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t unit) { return ceil_div(a, unit) * unit; }

struct Dim {
  int64_t size;
  int64_t stride;

  bool operator==(const Dim&) const = default;
};

using Sizes = c10::SmallVector<int64_t, 6>;

// The lowest and highest offset that a layout reaches.
struct Reach {
  int64_t lowest;
  int64_t highest;
};

// Dimensions, innermost first, merged wherever they can be and without those of size 1. So two
// layouts are equal exactly when they send every position to the same offset, whatever the shapes
// of the tensors they came from.
class Layout {
 public:
  Layout() = default;
  static Layout contiguous(int64_t numel);
  // Innermost first.
  static Layout of(std::initializer_list<Dim> dims);

  // Adds a dimension outside the present ones.
  void push(Dim dim);

  const c10::SmallVector<Dim, 2>& dims() const { return dims_; }
  bool operator==(const Layout& other) const { return dims_ == other.dims_; }

  bool is_contiguous() const {
    return dims_.empty() || (dims_.size() == 1 && dims_[0].stride == 1);
  }
  // True only if no offset is reached twice.
  bool is_injective() const;
  int64_t numel() const;
  Reach reach() const;

  // The stride of each dimension of a shape that splits this layout's dimensions further.
  Sizes strides_in(const Sizes& shape) const;

 private:
  c10::SmallVector<Dim, 2> dims_;
};

// The coarsest shape, innermost first, in which several layouts of one iteration all have strides.
class CommonShape {
 public:
  // False if there is no such shape, as for sizes (2, 3) and (3, 2). Discard this one then.
  bool include(const Layout& layout);
  bool include(const CommonShape& other);

  Sizes sizes() const;

 private:
  bool cut_at(int64_t position);

  Sizes cuts_;  // running products of the sizes; each divides the next
};

}  // namespace ext
