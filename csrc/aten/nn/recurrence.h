// One direction of one LSTM or GRU layer, over a whole sequence.
#pragma once

#include <ATen/core/Tensor.h>

namespace ext::aten {

// The input's product is taken for all steps at once, and so are the weights' gradients. A step is
// then one product and one map, in either direction.
struct Recurrence {
  // An LSTM has a cell state, and a GRU none. Both biases exist, or neither.
  enum Operand {
    kInput,
    kHidden,
    kCell,
    kInputWeight,
    kHiddenWeight,
    kInputBias,
    kHiddenBias,
    kOperands
  };
  using Operands = std::array<at::Tensor, kOperands>;

  // Each is [steps, batch, width], in the order of the input.
  struct History {
    at::Tensor hidden;
    at::Tensor cell;
    at::Tensor input_gates;
    at::Tensor hidden_gates;
  };

  Operands operands;  // the input is [steps, batch, width], and not empty
  bool is_reversed;

  // The step that comes `index`-th.
  int64_t step_at(int64_t index) const {
    return is_reversed ? operands[kInput].size(0) - 1 - index : index;
  }

  History run() const;
  // From the gradients of all hidden states, and of the last cell state.
  Operands differentiate(const History& history, const at::Tensor& of_hidden,
                         const at::Tensor& of_cell) const;
};

}  // namespace ext::aten
