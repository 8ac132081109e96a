// nn.LSTM and nn.GRU. What Recurrence does not take goes to ATen's loop over cells.
#include <ATen/ops/cat.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/gru_native.h>
#include <ATen/ops/lstm_native.h>
#include <ATen/ops/stack.h>
#include <torch/csrc/autograd/autograd.h>

#include "aten/nn/differentiable.h"
#include "aten/nn/recurrence.h"
#include "aten/support/define.h"

namespace ext::aten {
namespace {

// All hidden states, and an LSTM's last cell state.
variable_list results_of(const Recurrence& recurrence, const Recurrence::History& history) {
  if (!history.cell.defined()) {
    return {history.hidden};
  }
  return {history.hidden, history.cell[recurrence.step_at(history.cell.size(0) - 1)].clone()};
}

// Without gradients the gates can go, so they are made for a part of the sequence at a time.
variable_list results_in_parts(Recurrence recurrence) {
  constexpr int64_t kRowsInAPart = 256;
  const at::Tensor input = recurrence.operands[Recurrence::kInput];
  variable_list parts = input.split(ceil_div(kRowsInAPart, input.size(1)));
  variable_list results;
  for (size_t index = 0; index < parts.size(); ++index) {
    at::Tensor& part = parts[recurrence.is_reversed ? parts.size() - 1 - index : index];
    recurrence.operands[Recurrence::kInput] = part;
    results = results_of(recurrence, recurrence.run());
    part = results[0];
    recurrence.operands[Recurrence::kHidden] = part[recurrence.step_at(part.size(0) - 1)];
    recurrence.operands[Recurrence::kCell] = results.size() > 1 ? results[1] : at::Tensor();
  }
  results[0] = parts.size() > 1 ? at::cat(parts) : parts[0];
  return results;
}

variable_list results_by_cells(const Recurrence& recurrence) {
  const auto& operands = recurrence.operands;
  const auto in_order = [&](const at::Tensor& sequence) {
    return recurrence.is_reversed ? sequence.flip(0) : sequence;
  };
  const bool has_biases = operands[Recurrence::kInputBias].defined();
  const at::TensorList parameters(&operands[Recurrence::kInputWeight], has_biases ? 4 : 2);
  const at::Tensor input = in_order(operands[Recurrence::kInput]);
  const at::Tensor hidden = operands[Recurrence::kHidden].unsqueeze(0);
  if (!operands[Recurrence::kCell].defined()) {
    return {in_order(std::get<0>(
        at::native::gru(input, hidden, parameters, has_biases, 1, 0, false, false, false)))};
  }
  const auto [output, last, cell] =
      at::native::lstm(input, {hidden, operands[Recurrence::kCell].unsqueeze(0)}, parameters,
                       has_biases, 1, 0, false, false, false);
  return {in_order(output), cell[0]};
}

// Slow, but autograd can follow it.
Recurrence::Operands differentiate_by_cells(Recurrence recurrence, const variable_list& incoming) {
  const bool keeps_graph = at::GradMode::is_enabled();
  const at::AutoGradMode recording(true);
  variable_list inputs;
  for (at::Tensor& operand : recurrence.operands) {
    if (operand.defined() && operand.requires_grad()) {
      // One tensor can be two operands.
      inputs.push_back(operand = operand.alias());
    }
  }
  const variable_list found = torch::autograd::grad(results_by_cells(recurrence), inputs, incoming,
                                                    keeps_graph, keeps_graph);
  Recurrence::Operands gradients;
  for (size_t index = 0, next = 0; index < gradients.size(); ++index) {
    const at::Tensor& operand = recurrence.operands[index];
    gradients[index] = operand.defined() && operand.requires_grad() ? found[next++] : at::Tensor();
  }
  return gradients;
}

struct DifferentiableRecurrence : torch::autograd::Function<DifferentiableRecurrence> {
  // `inputs` are the operands that exist.
  static variable_list forward(AutogradContext* context, at::TensorList /*inputs*/,
                               const Recurrence* recurrence) {
    const Recurrence::History history = recurrence->run();
    variable_list saved(recurrence->operands.begin(), recurrence->operands.end());
    // Only a second derivative reads the biases, so only it minds if they are updated.
    if (saved[Recurrence::kInputBias].defined()) {
      const variable_list biases{std::exchange(saved[Recurrence::kInputBias], {}),
                                 std::exchange(saved[Recurrence::kHiddenBias], {})};
      context->saved_data = {{"biases", biases},
                             {"versions", biases[0]._version() + biases[1]._version()}};
    }
    saved.insert(saved.end(),
                 {history.hidden, history.cell, history.input_gates, history.hidden_gates});
    context->save_for_backward(std::move(saved));
    context->saved_data["is_reversed"] = recurrence->is_reversed;
    variable_list results = results_of(*recurrence, history);
    results[0] = results[0].clone();  // the caller may update it
    return results;
  }

  static variable_list backward(AutogradContext* context, const variable_list& incoming) {
    const engine::Call call("recurrence_backward");
    const c10::impl::ExcludeDispatchKeyGuard plain(c10::DispatchKey::AutocastPrivateUse1);
    const variable_list saved = context->get_saved_variables();
    Recurrence recurrence{.is_reversed = context->saved_data["is_reversed"].toBool()};
    std::copy_n(saved.begin(), Recurrence::kOperands, recurrence.operands.begin());
    const bool goes_by_cells =
        at::GradMode::is_enabled() || std::ranges::any_of(incoming, is_traced_or_transformed);
    if (context->saved_data.count("biases") > 0) {
      const variable_list biases = context->saved_data["biases"].toTensorVector();
      TORCH_CHECK(!goes_by_cells || biases[0]._version() + biases[1]._version() ==
                                        context->saved_data["versions"].toInt(),
                  "A recurrent layer's bias was modified by an inplace operation, but this "
                  "backward pass needs it");
      std::ranges::copy(biases, &recurrence.operands[Recurrence::kInputBias]);
    }
    const at::Tensor* history = &saved[Recurrence::kOperands];
    const Recurrence::Operands gradients =
        goes_by_cells ? differentiate_by_cells(recurrence, incoming)
                      : recurrence.differentiate({history[0], history[1], history[2], history[3]},
                                                 incoming[0],
                                                 incoming.size() > 1 ? incoming[1] : at::Tensor());
    variable_list existing;
    for (size_t index = 0; index < gradients.size(); ++index) {
      if (recurrence.operands[index].defined()) {
        existing.push_back(gradients[index]);
      }
    }
    existing.emplace_back();
    return existing;
  }
};

variable_list results_of(const Recurrence& recurrence) {
  variable_list inputs;
  std::ranges::copy_if(recurrence.operands, std::back_inserter(inputs),
                       [](const at::Tensor& operand) { return operand.defined(); });
  return needs_gradients(inputs)
             ? DifferentiableRecurrence::apply(at::TensorList(inputs), &recurrence)
             : results_in_parts(recurrence);
}

struct RecurrentLayers {
  at::TensorList states;  // the hidden one, and for an LSTM the cell's
  at::TensorList parameters;
  bool has_biases;
  int64_t count;
  double dropout;
  bool is_training;
  int64_t directions;
  bool is_batch_first;

  size_t per_direction() const { return has_biases ? 4 : 2; }

  // ATen words the errors, and has the projections.
  bool are_plain(const at::Tensor& input) const {
    const auto is_plain = [&](const at::Tensor& tensor) {
      return tensor.device() == input.device() && tensor.dtype() == input.dtype() &&
             tensor.numel() > 0 && !is_traced_or_transformed(tensor);
    };
    const bool is_autocast =
        !c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutocastPrivateUse1);
    if (is_autocast || input.dim() != 3 || !input.is_floating_point() ||
        !is_native(input.scalar_type()) || !is_plain(input) || count < 1 ||
        parameters.size() != count * directions * per_direction() ||
        !std::ranges::all_of(parameters, is_plain) || !std::ranges::all_of(states, is_plain) ||
        states[0].dim() != 3) {
      return false;
    }
    const int64_t width = states[0].size(2);
    const int64_t gates = (states.size() == 2 ? 4 : 3) * width;
    for (size_t index = 0; index < parameters.size(); ++index) {
      const size_t role = index % per_direction();
      const int64_t depth = role == 1                              ? width
                            : index < directions * per_direction() ? input.size(2)
                                                                   : directions * width;
      if (parameters[index].sizes() != at::IntArrayRef({gates, depth}).slice(0, role < 2 ? 2 : 1)) {
        return false;
      }
    }
    return std::ranges::all_of(states, [&](const at::Tensor& state) {
      return state.sizes() ==
             at::IntArrayRef({count * directions, input.size(is_batch_first ? 0 : 1), width});
    });
  }

  // The output, and the last hidden and cell states.
  std::tuple<at::Tensor, at::Tensor, at::Tensor> run(at::Tensor input) const {
    input = is_batch_first ? input.transpose(0, 1) : input;
    variable_list hidden;
    variable_list cells;
    for (int64_t layer = 0; layer < count; ++layer) {
      input = (layer > 0 && is_training && dropout > 0 ? at::dropout(input, dropout, true) : input)
                  .contiguous();
      variable_list outputs;
      for (int64_t direction = 0; direction < directions; ++direction) {
        const int64_t index = layer * directions + direction;
        Recurrence recurrence{
            {input, states[0][index], states.size() == 2 ? states[1][index] : at::Tensor()},
            direction == 1};
        std::copy_n(&parameters[index * per_direction()], per_direction(),
                    &recurrence.operands[Recurrence::kInputWeight]);
        const variable_list results = results_of(recurrence);
        outputs.push_back(results[0]);
        hidden.push_back(results[0][recurrence.step_at(input.size(0) - 1)]);
        cells.insert(cells.end(), results.begin() + 1, results.end());
      }
      input = directions == 1 ? outputs[0] : at::cat(outputs, 2);
    }
    return {is_batch_first ? input.transpose(0, 1) : input, at::stack(hidden),
            cells.empty() ? at::Tensor() : at::stack(cells)};
  }
};

std::tuple<at::Tensor, at::Tensor, at::Tensor> lstm_layers(
    const at::Tensor& input, at::TensorList states, at::TensorList parameters, bool has_biases,
    int64_t count, double dropout, bool is_training, bool is_bidirectional, bool is_batch_first) {
  const RecurrentLayers layers{
      states,        parameters, has_biases, count, dropout, is_training, is_bidirectional ? 2 : 1,
      is_batch_first};
  return states.size() == 2 && layers.are_plain(input)
             ? layers.run(input)
             : at::native::lstm(input, states, parameters, has_biases, count, dropout, is_training,
                                is_bidirectional, is_batch_first);
}

std::tuple<at::Tensor, at::Tensor> gru_layers(const at::Tensor& input, const at::Tensor& state,
                                              at::TensorList parameters, bool has_biases,
                                              int64_t count, double dropout, bool is_training,
                                              bool is_bidirectional, bool is_batch_first) {
  const RecurrentLayers layers{
      state,         parameters, has_biases, count, dropout, is_training, is_bidirectional ? 2 : 1,
      is_batch_first};
  if (!layers.are_plain(input)) {
    return at::native::gru(input, state, parameters, has_biases, count, dropout, is_training,
                           is_bidirectional, is_batch_first);
  }
  auto [output, hidden, cells] = layers.run(input);
  return {std::move(output), std::move(hidden)};
}

void define_layers(torch::Library& library) {
  define(library, {"lstm.input"}, lstm_layers);
  define(library, {"gru.input"}, gru_layers);
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) { define_layers(library); }

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) { define_layers(library); }

}  // namespace
}  // namespace ext::aten
