// The cells of LSTM and GRU, which PyTorch calls only on accelerators.
#include <ATen/TensorOperators.h>

#include "aten/support/define.h"

namespace ext::aten {
namespace {

using OptionalTensor = std::optional<at::Tensor>;

at::Tensor plus_bias(const at::Tensor& gates, const OptionalTensor& bias) {
  return bias && bias->defined() ? gates + *bias : gates;
}

// The last result of both cells is a workspace for a fused backward, which autograd does without.
std::tuple<at::Tensor, at::Tensor, at::Tensor> lstm_cell(const at::Tensor& input_gates,
                                                         const at::Tensor& hidden_gates,
                                                         const at::Tensor& cell,
                                                         const OptionalTensor& input_bias,
                                                         const OptionalTensor& hidden_bias) {
  const at::Tensor all_gates =
      plus_bias(input_gates, input_bias) + plus_bias(hidden_gates, hidden_bias);
  const std::vector<at::Tensor> gates = all_gates.chunk(4, 1);
  const at::Tensor next_cell = gates[1].sigmoid() * cell + gates[0].sigmoid() * gates[2].tanh();
  return {gates[3].sigmoid() * next_cell.tanh(), next_cell, cell.new_empty({0})};
}

std::tuple<at::Tensor, at::Tensor> gru_cell(const at::Tensor& input_gates,
                                            const at::Tensor& hidden_gates,
                                            const at::Tensor& hidden,
                                            const OptionalTensor& input_bias,
                                            const OptionalTensor& hidden_bias) {
  const std::vector<at::Tensor> from_input = plus_bias(input_gates, input_bias).chunk(3, 1);
  const std::vector<at::Tensor> from_hidden = plus_bias(hidden_gates, hidden_bias).chunk(3, 1);
  const at::Tensor reset = (from_input[0] + from_hidden[0]).sigmoid();
  const at::Tensor update = (from_input[1] + from_hidden[1]).sigmoid();
  const at::Tensor candidate = (from_input[2] + reset * from_hidden[2]).tanh();
  return {(hidden - candidate) * update + candidate, hidden.new_empty({0})};
}

void add_cells(torch::Library& library) {
  define(library, {"_thnn_fused_lstm_cell"}, lstm_cell);
  define(library, {"_thnn_fused_gru_cell"}, gru_cell);
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) { add_cells(library); }

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) { add_cells(library); }

}  // namespace
}  // namespace ext::aten
