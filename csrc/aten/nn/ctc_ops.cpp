// Connectionist temporal classification, after Graves and others. A target's states are its labels,
// with a blank before, between and after them. Each step in time is one map over all states.
#include <ATen/TensorUtils.h>
#include <ATen/ops/tensor.h>

#include "aten/indexing/indices.h"
#include "aten/support/boxed.h"
#include "aten/support/results.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

using engine::kInfinity;

Value log_of_sum(std::initializer_list<Value> logarithms) {
  Value largest = *logarithms.begin();
  for (const Value& each : std::span(logarithms).subspan(1)) {
    largest = maximum(largest, each);
  }
  const Value shift = where(largest == -kInfinity, 0, largest);
  Value total = exp(*logarithms.begin() - shift);
  for (const Value& each : std::span(logarithms).subspan(1)) {
    total = total + exp(each - shift);
  }
  return log(total) + shift;
}

// The samples' states lie in one row, with a gap of impossible ones before each sample's. So a step
// reads the last one through plain shifted views.
class Alignment {
 public:
  static constexpr int64_t kGap = 2;

  Alignment(const at::Tensor& scores, const at::Tensor& targets, at::IntArrayRef input_lengths,
            at::IntArrayRef target_lengths, int64_t blank)
      : scores_(scores) {
    const std::vector<int64_t> table = checked_table(targets, input_lengths, target_lengths, blank);
    const at::Tensor columns = at::tensor(table).to(scores.device()).view({3, -1, 1});
    durations_ = columns[0];
    lengths_ = columns[1];
    width_ = kGap + 2 * std::ranges::max(target_lengths) + 1;
    find_labels(targets.reshape(-1).to(at::kLong).contiguous(), columns[2], blank);
    emissions_ = create({steps(), samples(), width_}, scores.scalar_type());
    Work work(emissions_);
    const Value label = work.read(labels_);
    const Value is_possible = (label >= 0) & (work.coordinate(0) < work.read(durations_));
    work.submit(
        emissions_,
        where(is_possible, take_along(work, scores, emissions_.sizes(), 2, label), -kInfinity));
  }

  // The logarithm of the chance of all paths up to each state, or from each on. Both count the
  // state's own emission. It is [steps, samples, states], within rows of impossible ones.
  at::Tensor paths(bool is_backward) const {
    const int64_t row = samples() * width_;
    const int64_t way = is_backward ? -1 : 1;
    const at::ScalarType type = scores_.scalar_type();
    const at::Tensor all = create({steps() + 2 * kGap, samples(), width_}, type);
    all.slice(0, 0, kGap).fill_(-kInfinity);
    all.slice(0, -kGap).fill_(-kInfinity);
    const at::Tensor leaps = create(labels_.sizes(), type);
    const at::Tensor starts = create(labels_.sizes(), type);
    const at::Tensor ends = create(labels_.sizes(), type);
    const at::Tensor leapt_from = labels_.view(-1).roll(kGap * way).view(labels_.sizes());
    Work rules(leaps);
    const Value label = rules.read(labels_);
    rules.write(leaps,
                where(label == rules.read(leapt_from), -kInfinity, rules.cast_number(0, type)));
    const Value state = rules.coordinate(1) - kGap;
    rules.write(ends, where(label >= 0, rules.read(durations_), 0));
    rules.submit(starts, is_backward ? where(state >= rules.read(lengths_) * 2 - 1,
                                             rules.read(durations_) - 1, -1)
                                     : where(state < 2, 0, rules.integer(-1)));
    const std::array<int64_t, 1> size{row};
    const std::array<int64_t, 1> stride{1};
    const auto row_of = [&](const at::Tensor& tensor, int64_t offset = 0) {
      engine::View view = view_as(tensor, size, stride);
      view.offset += offset;
      return view;
    };
    for (int64_t done = 0; done < steps(); ++done) {
      const int64_t step = is_backward ? steps() - 1 - done : done;
      Work work(all, size, stride);
      const auto from = [&](int64_t distance) {
        return work.load(row_of(all, (kGap + step - way) * row - distance * way));
      };
      const Value arriving = log_of_sum({from(0), from(1), from(2) + work.load(row_of(leaps))});
      const Value emission = work.load(row_of(emissions_, step * row));
      const Value chance = where(work.load(row_of(starts)) == step, emission, arriving + emission);
      // A NaN must not cross a gap.
      work.store(row_of(all, (kGap + step) * row),
                 where(work.load(row_of(ends)) > step, chance, emission));
      work.submit();
    }
    return states_of(all.narrow(0, kGap, steps()));
  }

  void write_losses(const at::Tensor& out, const at::Tensor& paths) const {
    const at::Tensor losses = out.unsqueeze(1);
    Work work(losses);
    const Value duration = work.read(durations_);
    const Value last = work.read(lengths_) * 2;
    const Value place = (duration - 1) * paths.stride(0) + last;
    const auto ending_at = [&](Value where_in_paths) {
      return work.gather(view_as(paths, losses.sizes(), {paths.stride(1), 0}), where_in_paths,
                         (steps() - 1) * paths.stride(0) + paths.size(2) - 1);
    };
    const Value total =
        log_of_sum({ending_at(place), where(last > 0, ending_at(place - 1), -kInfinity)});
    work.submit(losses,
                where(duration > 0, -total, where(last > 0, kInfinity, constant(total, 0))));
  }

  // As on CPU, it takes the scores for the result of a log_softmax.
  void differentiate(const at::Tensor& out, const at::Tensor& gradient, const at::Tensor& losses,
                     const at::Tensor& forward, bool ignores_infinity) const {
    const at::Tensor backward = paths(/*is_backward=*/true);
    TORCH_CHECK(forward.sizes() == backward.sizes(),
                "ctc_loss_backward(): log_alpha does not fit the lengths");
    Work share(backward, {3, 2, 1});
    const Value both = share.read(forward) + share.read(backward);
    const Value chance =
        exp(both + share.read(losses.unsqueeze(1)) - share.read(states_of(emissions_)));
    share.scatter({view_as(out.zero_(), backward.sizes(), strides_without(out, 2)),
                   share.read(states_of(labels_)), out.size(2) - 1, DimMask().set(2)},
                  chance, Reducer::Sum);
    share.submit();
    Work work(out);
    const Value score = work.read(scores_);
    const Value loss = work.read(losses.unsqueeze(1));
    const Value slope = where(loss - score < kInfinity, exp(score) - work.read(out), engine::kNan);
    Value counts = work.coordinate(0) < work.read(durations_);
    counts = ignores_infinity ? counts & (loss != kInfinity) : counts;
    work.submit(out, where(counts, slope * work.read(gradient.unsqueeze(1)), 0));
  }

 private:
  int64_t steps() const { return scores_.size(0); }
  int64_t samples() const { return scores_.size(1); }
  static at::Tensor states_of(const at::Tensor& rows) { return rows.slice(-1, kGap); }
  at::Tensor create(at::IntArrayRef sizes, at::ScalarType type) const {
    return create_result(sizes, {}, type, scores_.device());
  }

  // The inputs' lengths, the targets' lengths, and where the targets start.
  std::vector<int64_t> checked_table(const at::Tensor& targets, at::IntArrayRef durations,
                                     at::IntArrayRef lengths, int64_t blank) const {
    constexpr const char* kOp = "ctc_loss_allocate_outputs";
    const at::TensorArg named(targets, "targets", 2);
    TORCH_CHECK(scores_.numel() > 0, "log_probs tensor must not be empty");
    TORCH_CHECK_NOT_IMPLEMENTED(scores_.scalar_type() == real_type_for(scores_),
                                "\"ctc_loss\" not implemented for '", scores_.scalar_type(), "'");
    at::checkScalarTypes(kOp, named, {at::kLong, at::kInt});
    at::checkDim(kOp, at::TensorArg(scores_, "log_probs", 1), 3);
    at::checkDimRange(kOp, named, 1, 3);
    TORCH_CHECK(blank >= 0 && blank < scores_.size(2), "blank must be in label range");
    TORCH_CHECK(std::ssize(durations) == samples(), "input_lengths must be of size batch_size");
    TORCH_CHECK(std::ssize(lengths) == samples(), "target_lengths must be of size batch_size");
    std::vector<int64_t> table = durations.vec();
    table.insert(table.end(), lengths.begin(), lengths.end());
    int64_t start = 0;
    for (const int64_t length : lengths) {
      TORCH_CHECK(length >= 0, "Expected target_lengths to have value at least 0, but got value ",
                  length, " (while checking arguments for ", kOp, ")");
      TORCH_CHECK(length <= targets.size(-1), "Expected tensor to have size at least ", length,
                  " at dimension 1, but got size ", targets.size(-1), " for ", named,
                  " (while checking arguments for ", kOp, ")");
      table.push_back(
          std::exchange(start, start + (targets.dim() == 1 ? length : targets.size(1))));
    }
    at::checkSize(kOp, named, 0, targets.dim() == 1 ? start : samples());
    for (const int64_t duration : durations) {
      TORCH_CHECK(duration >= 0 && duration <= steps(), "Expected input_lengths to have value at ",
                  duration < 0 ? "least " : "most ", duration < 0 ? 0 : steps(), ", but got value ",
                  duration, " (while checking arguments for ", kOp, ")");
    }
    return table;
  }

  void find_labels(const at::Tensor& targets, const at::Tensor& starts, int64_t blank) {
    labels_ = create({samples(), width_}, at::kLong);
    Work work(labels_);
    const Value state = work.coordinate(1) - kGap;
    const Value exists = (state >= 0) & (state <= work.read(lengths_) * 2);
    Value label = work.integer(blank);
    if (targets.numel() > 0) {
      const Value place = work.read(starts) + (state >> 1);
      label = where(exists & ((state & 1) != 0),
                    work.gather(view_as(targets, {}, {}), place, targets.numel() - 1), label);
      Displacement(work, "ctc_loss", engine::Fault::Runtime, /*wraps=*/false)
          .add(label, scores_.size(2), 1);
    }
    work.submit(labels_, where(exists, label, -1));
  }

  const at::Tensor& scores_;
  at::Tensor durations_;  // [samples, 1]
  at::Tensor lengths_;
  int64_t width_;
  at::Tensor labels_;     // [samples, width]; -1 where there is no state
  at::Tensor emissions_;  // [steps, samples, width]
};

void ctc_loss(Outputs& outputs, const at::Tensor& scores, const at::Tensor& targets,
              at::IntArrayRef input_lengths, at::IntArrayRef target_lengths, int64_t blank) {
  const Alignment alignment(scores, targets, input_lengths, target_lengths, blank);
  const at::Tensor paths = alignment.paths(/*is_backward=*/false);
  alignment.write_losses(outputs.prepare(0, {scores.size(1)}, {}, scores.options()), paths);
  outputs[1] = paths.transpose(0, 1);
}

void ctc_loss_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& scores,
                       const at::Tensor& targets, at::IntArrayRef input_lengths,
                       at::IntArrayRef target_lengths, const at::Tensor& losses,
                       const at::Tensor& paths, int64_t blank, bool ignores_infinity) {
  const Alignment alignment(scores, targets, input_lengths, target_lengths, blank);
  const at::IntArrayRef samples = scores.sizes().slice(1, 1);
  alignment.differentiate(outputs.prepare(0, scores.sizes(), {}, scores.options()),
                          gradient.expand(samples), losses.expand(samples), paths.transpose(0, 1),
                          ignores_infinity);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_ctc_loss"}, boxed(ctc_loss));
  define(library, {"_ctc_loss_backward"}, boxed(ctc_loss_backward));
  define(library, {"_ctc_loss.Tensor"}, SharedWithCpu());
  define(library, {"_ctc_loss_backward.Tensor"}, SharedWithCpu());
}

}  // namespace
}  // namespace ext::aten
