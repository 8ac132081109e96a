// The launches that make up each kind of kernel.
#pragma once

#include <c10/util/FunctionRef.h>

#include "targets/cuda/kernels/gpu.h"

namespace ext::cuda {

// Where a job is queued. It needs a Gpu::Scope.
class Queue {
 public:
  Queue(Gpu& gpu, Stream stream, std::unique_ptr<Prepared>& prepared);

  // A job has at most two functions: one of its own programs, and one for a step before them.
  const Function& generated(const Job& job);
  void start_generated(const Job& job, Launch launch);
  void start_step(c10::function_ref<Source()> source, Launch launch);
  // For a job of many steps, whose functions are looked up each time.
  void start(Source source, Launch launch);
  void clear(std::byte* memory, size_t bytes);

  Gpu& gpu;
  const Stream stream;

 private:
  struct Functions : Prepared {
    const Function* generated = nullptr;
    const Function* step = nullptr;
  };

  Functions& functions_;
};

void run(Queue& queue, const BoundKernel& bound, const Map&);
void run(Queue& queue, const BoundKernel& bound, const Folding& folding);
void run(Queue& queue, const BoundKernel& bound, const Scatter& scatter);
void run(Queue& queue, const BoundKernel& bound, const Sort& sort);
Author run(Queue& queue, const BoundKernel& bound, const Product& product);
void run(Queue& queue, const BoundKernel& bound, const Convolution& convolution);
void run(Queue& queue, const BoundKernel& bound, const Sliding& sliding);
void run(Queue& queue, const BoundKernel& bound, const Bags& bags);
// Or its gradient.
void run(Queue& queue, const BoundKernel& bound, const Attention& attention);
Author run(Queue& queue, const BoundKernel& bound, const Fourier& fourier);
Author run(Queue& queue, const BoundKernel& bound, const Solver& solver);

inline size_t scratch_bytes_for(const BoundKernel&, const Map&) { return 0; }
inline size_t scratch_bytes_for(const BoundKernel&, const Folding&) { return 0; }
// These two take theirs as they go.
inline size_t scratch_bytes_for(const BoundKernel&, const Fourier&) { return 0; }
inline size_t scratch_bytes_for(const BoundKernel&, const Solver&) { return 0; }
size_t scratch_bytes_for(const BoundKernel& bound, const Scatter& scatter);
size_t scratch_bytes_for(const BoundKernel& bound, const Sort& sort);
size_t scratch_bytes_for(const BoundKernel& bound, const Product& product);
size_t scratch_bytes_for(const BoundKernel& bound, const Convolution& convolution);
size_t scratch_bytes_for(const BoundKernel& bound, const Sliding& sliding);
size_t scratch_bytes_for(const BoundKernel& bound, const Bags& bags);
size_t scratch_bytes_for(const BoundKernel& bound, const Attention& attention);

// A sort of keys that lie anywhere, as a scatter needs too.
struct Sorting : Sort {
  struct Rows {
    std::byte* keys = nullptr;
    uint32_t* positions = nullptr;  // by default, where the keys stand
    KeyForm form;
  };

  DType key_type;

  size_t scratch_bytes() const;
  Rows room_for_input(std::byte* scratch) const { return side_of(scratch, 1); }
  Rows side_of(std::byte* scratch, int side) const;
  // Without `results`, it leaves the sorted rows in the scratch and returns them.
  Rows run(Queue& queue, Rows from, std::byte* scratch, int64_t* results = nullptr) const;
};

}  // namespace ext::cuda
