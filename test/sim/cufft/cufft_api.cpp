// The entry points of cuFFT that the CUDA target calls, for contiguous arrays, and their checks.
#include <functional>
#include <map>
#include <numeric>

#include "cufft/transform.h"
#include "libraries/entry.h"
#include "libraries/types.h"

namespace sim::cufft {
namespace {

// Of cufftResult.
constexpr int kInvalidPlan = 1;
constexpr int kInvalidValue = 4;
constexpr int kExecFailed = 6;
constexpr int kInvalidSize = 8;
constexpr int kNoWorkspace = 13;
constexpr int kNotSupported = 16;

struct Plan {
  Device* context;
  Stream* stream = nullptr;
  bool allocates = true;
  void* work = nullptr;
  std::vector<int64_t> lengths;  // empty until it is made
  int64_t batch = 0;
  Type input{};
  Type output{};

  int64_t rows() const {
    return std::accumulate(lengths.begin(), lengths.end() - 1, batch, std::multiplies());
  }
  int64_t part_bytes() const { return real_of(input) == Type::R32F ? 4 : 8; }
  // The real numbers in a row of the input or output.
  int64_t parts_in_row(Type type) const {
    const int64_t length = lengths.back();
    return !is_complex(type) ? length : input == output ? 2 * length : 2 * (length / 2 + 1);
  }
  uint64_t bytes(Type type) const { return rows() * parts_in_row(type) * part_bytes(); }
};

std::map<int, Plan> plans;
int plans_made = 0;

Plan& plan_of(int handle) {
  refuse_unless(plans.contains(handle), "unknown plan", kInvalidPlan);
  return plans[handle];
}

// Towards a real signal it destroys its input, and an imaginary part that must be 0 spoils the
// result.
template <class Real>
void execute(const Plan& plan, Real* input, Real* output, int sign) {
  const int64_t length = plan.lengths.back();
  Signal signals(plan.rows() * length);
  for (int64_t row = 0; row < plan.rows(); ++row) {
    const Real* const x = input + row * plan.parts_in_row(plan.input);
    for (int64_t k = 0; k < length; ++k) {
      const bool is_mirrored = !is_complex(plan.output) && 2 * k > length;
      const int64_t at = is_mirrored ? length - k : k;
      signals[row * length + k] =
          is_complex(plan.input)
              ? std::complex<double>(x[2 * at], x[2 * at + 1] * (is_mirrored ? -1 : 1))
              : x[k];
    }
  }
  int64_t inner = 1;
  for (size_t axis = plan.lengths.size(); axis-- > 0; inner *= plan.lengths[axis]) {
    transform(signals, plan.lengths[axis], inner, sign);
  }
  if (!is_complex(plan.output)) {
    std::fill_n(input, plan.rows() * plan.parts_in_row(plan.input), NAN);
  }
  const int64_t parts = plan.parts_in_row(plan.output);
  for (int64_t i = 0; i < plan.rows() * parts; ++i) {
    const int64_t part = i % parts;
    const auto z = signals[i / parts * length + (is_complex(plan.output) ? part / 2 : part)];
    output[i] = !is_complex(plan.output) ? z.real() + z.imag()
                : part % 2 == 0          ? z.real()
                                         : z.imag();
  }
}

}  // namespace

SIM_EXPORT int cufftCreate(int* handle) {
  return status_of(__func__, [&] {
    refuse_unless(context_of_thread() != nullptr, "no context is current", kInvalidValue);
    plans[*handle = ++plans_made].context = context_of_thread();
  });
}

SIM_EXPORT int cufftDestroy(int handle) {
  return status_of(__func__,
                   [&] { refuse_unless(plans.erase(handle) == 1, "unknown plan", kInvalidPlan); });
}

SIM_EXPORT int cufftSetAutoAllocation(int handle, int allocates) {
  return status_of(__func__, [&] {
    refuse_unless(plan_of(handle).lengths.empty(), "the plan is made already", kInvalidPlan);
    plan_of(handle).allocates = allocates != 0;
  });
}

SIM_EXPORT int cufftSetWorkArea(int handle, void* work) {
  return status_of(__func__, [&] { plan_of(handle).work = work; });
}

SIM_EXPORT int cufftSetStream(int handle, Stream* stream) {
  return status_of(__func__, [&] { plan_of(handle).stream = stream; });
}

SIM_EXPORT int cufftXtMakePlanMany(int handle, int rank, const long long* lengths,
                                   const long long* input_sizes, long long, long long, Type input,
                                   const long long* output_sizes, long long, long long, Type output,
                                   long long batch, size_t* work_bytes, Type execution) {
  return status_of(__func__, [&] {
    Plan& plan = plan_of(handle);
    refuse_unless(plan.lengths.empty(), "the plan is made already", kInvalidPlan);
    refuse_unless(
        rank >= 1 && rank <= 3 && batch > 0 && *std::min_element(lengths, lengths + rank) > 0,
        "bad rank, batch or length", kInvalidSize);
    refuse_unless(is_complex(execution) && complex_of(input) == execution &&
                      complex_of(output) == execution && (is_complex(input) || is_complex(output)),
                  "these types do not go together", kInvalidValue);
    refuse_unless(
        input_sizes == nullptr && output_sizes == nullptr && (rank == 1 || is_complex(output)),
        "strides, and real results of several axes, are not simulated", kNotSupported);
    plan.lengths.assign(lengths, lengths + rank);
    plan.batch = batch;
    plan.input = input;
    plan.output = output;
    *work_bytes = plan.bytes(execution);
  });
}

SIM_EXPORT int cufftXtExec(int handle, void* input, void* output, int direction) {
  const char* const name = __func__;
  return status_of(name, [&] {
    const Plan plan = plan_of(handle);
    refuse_unless(!plan.lengths.empty(), "the plan is not made", kInvalidPlan);
    refuse_unless(plan.context == context_of_thread(), "the plan's context is not current",
                  kExecFailed);
    refuse_unless(plan.allocates || plan.work != nullptr, "there is no work area", kNoWorkspace);
    const auto from = reinterpret_cast<uint64_t>(input);
    const auto to = reinterpret_cast<uint64_t>(output);
    refuse_unless((from | to) % (2 * plan.part_bytes()) == 0 && std::abs(direction) == 1,
                  "an array is not aligned for complex numbers, or the direction is unknown",
                  kInvalidValue);
    const int sign = !is_complex(plan.input) ? -1 : !is_complex(plan.output) ? 1 : direction;
    const uint64_t work_bytes = plan.allocates ? 0 : plan.bytes(complex_of(plan.input));
    LibraryCall call{name,
                     {name_of(plan.input), name_of(plan.output)},
                     plan.lengths,
                     plan.bytes(plan.input) + plan.bytes(plan.output)};
    call.sizes.insert(call.sizes.begin(), plan.batch);
    const Status status =
        extSimLaunch(call, plan.stream,
                     {{"input", from, plan.bytes(plan.input)},
                      {"output", to, plan.bytes(plan.output)},
                      {"work area", reinterpret_cast<uint64_t>(plan.work), work_bytes}},
                     [=](const std::vector<uint8_t*>& memory) {
                       std::fill_n(memory[2], work_bytes, 0xff);
                       plan.part_bytes() == 4 ? execute(plan, reinterpret_cast<float*>(memory[0]),
                                                        reinterpret_cast<float*>(memory[1]), sign)
                                              : execute(plan, reinterpret_cast<double*>(memory[0]),
                                                        reinterpret_cast<double*>(memory[1]), sign);
                     });
    refuse_unless(status == Status::Success, "the launch failed", kExecFailed);
  });
}

}  // namespace sim::cufft
