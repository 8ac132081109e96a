#include "aten/nn/recurrence.h"

#include "aten/linalg/products.h"
#include "aten/support/results.h"

namespace ext::aten {
namespace {

Value logistic(Value x) { return apply(Op::Sigmoid, {x}); }
Value tangent(Value x) { return apply(Op::Tanh, {x}); }

// The map of one step, over [batch, width]. Half types compute in float.
class Cell : public Work {
 public:
  Cell(const Recurrence& recurrence, const Recurrence::History& history, int64_t index)
      : Work(history.hidden, history.hidden.sizes().slice(1), {2, 1}),
        recurrence_(recurrence),
        history_(history),
        index_(index),
        step_(recurrence.step_at(index)) {}

  bool is_lstm() const { return history_.cell.defined(); }

  // Of a sequence, at this step: a state, or one of several gates.
  Value get(const at::Tensor& sequence, int gate = 0) {
    return widen(load(part(sequence, step_, gate)));
  }
  void set(const at::Tensor& sequence, Value value, int gate = 0) {
    store(part(sequence, step_, gate), value);
  }
  // What is carried from step to step, and so has no dimension of steps.
  Value get_carried(const at::Tensor& state) { return widen(read(state)); }
  Value earlier(Recurrence::Operand state) {
    const at::Tensor& sequence = state == Recurrence::kCell ? history_.cell : history_.hidden;
    return index_ == 0 ? get_carried(recurrence_.operands[state])
                       : widen(load(part(sequence, recurrence_.step_at(index_ - 1), 0)));
  }

  struct LstmGates {
    Value input, forget, candidate, output;
  };
  LstmGates lstm_gates() {
    return {logistic(both(0)), logistic(both(1)), tangent(both(2)), logistic(both(3))};
  }

  struct GruGates {
    Value reset, update, from_hidden, candidate;
  };
  GruGates gru_gates() {
    const Value reset = logistic(both(0));
    const Value update = logistic(both(1));
    const Value from_hidden = get(history_.hidden_gates, 2);
    const Value kept = reset * from_hidden;
    return {reset, update, from_hidden, tangent(get(history_.input_gates, 2) + kept)};
  }

 private:
  Value both(int gate) {
    const Value from_input = get(history_.input_gates, gate);
    return from_input + get(history_.hidden_gates, gate);
  }
  engine::View part(const at::Tensor& sequence, int64_t step, int gate) const {
    engine::View view =
        view_as(sequence, history_.hidden.sizes().slice(1), sequence.strides().slice(1));
    view.offset += step * sequence.stride(0) + gate * history_.hidden.size(2) * sequence.stride(2);
    return view;
  }

  const Recurrence& recurrence_;
  const Recurrence::History& history_;
  const int64_t index_;
  const int64_t step_;
};

at::Tensor create_like(const at::Tensor& model, at::IntArrayRef sizes) {
  return create_result(sizes, {}, model.scalar_type(), model.device());
}

at::Tensor product_of(const at::Tensor& a, const at::Tensor& b) {
  at::Tensor result = create_like(a, {a.size(0), b.size(1)});
  multiply_matrices(result, a, b);
  return result;
}

Addend as_addend(const at::Tensor& tensor) { return {tensor, tensor.defined() ? 1 : 0}; }

}  // namespace

Recurrence::History Recurrence::run() const {
  const at::Tensor& input = operands[kInput];
  const auto sequence_of = [&](int64_t width) {
    return create_like(input, {input.size(0), input.size(1), width});
  };
  const int64_t width = operands[kHidden].size(1);
  const int64_t gates = operands[kHiddenWeight].size(0);
  History history{sequence_of(width), operands[kCell].defined() ? sequence_of(width) : at::Tensor(),
                  sequence_of(gates), sequence_of(gates)};
  multiply_matrices(history.input_gates.flatten(0, 1), input.flatten(0, 1),
                    operands[kInputWeight].t(), 1, as_addend(operands[kInputBias]));
  const at::Tensor weight = operands[kHiddenWeight].t();
  for (int64_t index = 0; index < input.size(0); ++index) {
    multiply_matrices(history.hidden_gates[step_at(index)],
                      index == 0 ? operands[kHidden] : history.hidden[step_at(index - 1)], weight,
                      1, as_addend(operands[kHiddenBias]));
    Cell cell(*this, history, index);
    if (cell.is_lstm()) {
      const auto [entering, forget, candidate, output] = cell.lstm_gates();
      const Value kept = forget * cell.earlier(kCell);
      const Value state = kept + entering * candidate;
      cell.set(history.cell, state);
      cell.set(history.hidden, output * tangent(state));
    } else {
      const Cell::GruGates gru = cell.gru_gates();
      cell.set(history.hidden,
               (cell.earlier(kHidden) - gru.candidate) * gru.update + gru.candidate);
    }
    cell.submit();
  }
  return history;
}

Recurrence::Operands Recurrence::differentiate(const History& history, const at::Tensor& of_hidden,
                                               const at::Tensor& of_cell) const {
  const at::Tensor& input = operands[kInput];
  const bool is_lstm = history.cell.defined();
  const at::Tensor of_input_gates = create_like(input, history.input_gates.sizes());
  const at::Tensor of_hidden_gates =
      is_lstm ? of_input_gates : create_like(input, history.input_gates.sizes());
  // By columns, as a product reads it in place.
  const at::Tensor weight = operands[kHiddenWeight].t().contiguous().t();
  const at::Tensor incoming = of_hidden.resolve_neg();
  Operands gradients;
  gradients[kHidden] = create_like(input, operands[kHidden].sizes()).zero_();
  gradients[kCell] = of_cell;
  for (int64_t index = input.size(0) - 1; index >= 0; --index) {
    // To an LSTM's earlier cell state, or straight to a GRU's earlier hidden one.
    const at::Tensor passed = create_like(input, operands[kHidden].sizes());
    Cell cell(*this, history, index);
    const Value from_outside = cell.get(incoming);
    const Value slope = from_outside + cell.get_carried(std::exchange(
                                           gradients[kHidden], create_like(input, passed.sizes())));
    const auto through_logistic = [](Value gradient, Value y) {
      const Value rest = 1 - y;
      return gradient * y * rest;
    };
    const auto through_tangent = [](Value gradient, Value y) { return gradient * (1 - y * y); };
    if (is_lstm) {
      const auto [entering, forget, candidate, output] = cell.lstm_gates();
      const Value squashed = tangent(cell.get(history.cell));
      const Value from_later = cell.get_carried(std::exchange(gradients[kCell], passed));
      const Value of_state = from_later + through_tangent(slope * output, squashed);
      cell.set(of_input_gates, through_logistic(of_state * candidate, entering), 0);
      cell.set(of_input_gates, through_logistic(of_state * cell.earlier(kCell), forget), 1);
      cell.set(of_input_gates, through_tangent(of_state * entering, candidate), 2);
      cell.set(of_input_gates, through_logistic(slope * squashed, output), 3);
      cell.submit(passed, of_state * forget);
    } else {
      const auto [reset, update, from_hidden, candidate] = cell.gru_gates();
      const Value of_candidate = through_tangent(slope * (1 - update), candidate);
      const Value of_reset = through_logistic(of_candidate * from_hidden, reset);
      const Value of_update = through_logistic(slope * (cell.earlier(kHidden) - candidate), update);
      for (const at::Tensor* gates : {&of_input_gates, &of_hidden_gates}) {
        cell.set(*gates, of_reset, 0);
        cell.set(*gates, of_update, 1);
      }
      cell.set(of_input_gates, of_candidate, 2);
      cell.set(of_hidden_gates, of_candidate * reset, 2);
      cell.submit(passed, slope * update);
    }
    multiply_matrices(gradients[kHidden], of_hidden_gates[step_at(index)], weight, 1,
                      as_addend(is_lstm ? at::Tensor() : passed));
  }

  const at::Tensor by_input = of_input_gates.flatten(0, 1);
  gradients[kInput] = product_of(by_input, operands[kInputWeight]).view(input.sizes());
  gradients[kInputWeight] = product_of(by_input.t(), input.flatten(0, 1));
  // Each step but the first follows the hidden state of its neighbour.
  const int64_t later = input.size(0) - 1;
  const at::Tensor of_first = product_of(of_hidden_gates[step_at(0)].t(), operands[kHidden]);
  gradients[kHiddenWeight] = create_like(input, of_first.sizes());
  multiply_matrices(gradients[kHiddenWeight],
                    of_hidden_gates.narrow(0, is_reversed ? 0 : 1, later).flatten(0, 1).t(),
                    history.hidden.narrow(0, is_reversed ? 1 : 0, later).flatten(0, 1), 1,
                    as_addend(of_first));
  if (operands[kInputBias].defined()) {
    gradients[kInputBias] = by_input.sum(0);
    gradients[kHiddenBias] = of_hidden_gates.flatten(0, 1).sum(0);
  }
  return gradients;
}

}  // namespace ext::aten
