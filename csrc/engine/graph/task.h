// Describes one operator's work to the engine.
#pragma once

#include <c10/util/ArrayRef.h>
#include <c10/util/Exception.h>

#include <bitset>

#include "engine/graph/node.h"
#include "engine/graph/value.h"

namespace ext::engine {

// A strided array in a buffer. Offset and strides count elements.
struct View {
  BufferRef buffer;
  DType dtype;
  int64_t offset;
  c10::IntArrayRef sizes;
  c10::IntArrayRef strides;
};

// Work that the engine cannot describe. An operator that meets it falls back.
struct Unsupported : c10::NotImplementedError {
  using NotImplementedError::NotImplementedError;
};

using DimMask = std::bitset<64>;
// Throws Unsupported for more dimensions than a mask has.
void check_fits_a_mask(size_t rank);

struct Reduced {
  Value value;
  Value index;  // row-major over the reduced dimensions; only where it was asked for
};

class Task {
 public:
  // Iterates over `sizes` in the memory order that `strides` give.
  Task(c10::IntArrayRef sizes, c10::IntArrayRef strides);
  // Values point into the task.
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  // The view is broadcast to the task's sizes.
  Value load(View view);
  // Like load, but each element lies `displacement`, an Int64, further on. Where that is negative
  // or above `span`, the result is zero.
  Value gather(View view, Value displacement, int64_t span);
  // The view gives the starts of sorted contiguous rows, of `length` elements of x's dtype.
  // Returns how many of them lie below x, or with `right` not above it.
  Value search(View view, int64_t length, Value x, bool right);
  // The offset that an array of these strides has at each element, as Int64.
  Value index(c10::IntArrayRef strides);
  // Each element's row-major position, as Int64.
  Value position();
  // Each element's index along one dimension, as Int64.
  Value coordinate(int64_t dim);
  Value constant(DType dtype, uint64_t bits);
  // Converts the value to the view's dtype. After a reduction the view has the result's shape,
  // with or without the reduced dimensions.
  void store(View view, Value value);

  // Both end the body: from here on only the results and new constants can be used. The reduced
  // dimensions must not be empty.
  Value reduce(Reducer reducer, Value value, DimMask dims);
  // The reduced dimensions must be in row-major order among the task's strides.
  Reduced reduce_with_index(Reducer reducer, Value value, DimMask dims);

  // Running results along one dimension. It ends the body too, and views keep the task's shape.
  Reduced scan(Reducer reducer, Value value, int64_t dim, bool with_index = false);

  // The task's last step and only write; see Scatter. Positions may meet at one element only if
  // they differ in `entries` alone, along which the view has stride 0. Half types are not combined.
  struct Destination {
    View view;
    Value displacement;
    int64_t span;
    DimMask entries;
    bool is_shared = false;
  };
  void scatter(Destination destination, Value value, std::optional<Reducer> reducer);

  // For the kinds that take whole arrays, which are added in the order of the kind's enumeration.
  void add_dense(View view, bool is_written = false);
  // The last two dimensions are a matrix's, and the others the batch.
  void add_matrices(View view, bool is_written = false);
  void leave_array_out() { node_.kernel.arrays.emplace_back(); }
  void add_number(uint64_t bits) { node_.kernel.numbers.push_back(bits); }
  void become(Kind kind) { node_.kernel.kind = std::move(kind); }
  // Of a kind whose arrays have been added. By default, in the dtype that the first computes in.
  Value sums();
  Value sums(DType dtype);

  void mark_as_transfer() { node_.is_transfer = true; }
  // The work, for a window to record. The task is spent.
  Node&& into_node();

 private:
  Program& program();
  uint16_t add_access(View view, int64_t span = 0);
  template <class Folder>
  Reduced fold(Reducer reducer, Value value, DimMask dims, bool with_index);
  Slabs combine(DimMask dims);
  Layout layout_of(c10::IntArrayRef sizes, c10::IntArrayRef strides) const;
  Layout result_layout_of(c10::IntArrayRef strides) const;

  Sizes sizes_;
  Sizes order_;  // the dimensions of size other than 1, innermost first
  DimMask reduced_;
  c10::SmallVector<Instruction, 2> stores_;  // held back, because they end a program
  Node node_;
};

}  // namespace ext::engine
