// Prints a digest of what the host's loops compute, which is the same on aarch64 as with AVX2.
// Fails if generated code differs from the interpreter.
#include <cmath>
#include <cstring>
#include <iostream>
#include <random>

#include "targets/host/jit/code_cache.h"
#include "targets/host/simd/dispatch.h"
#include "targets/host/simd/product_kernels.h"
#include "targets/host/tiles/interpreter.h"

namespace ext::host {

#ifdef __aarch64__
const TileKernels& tile_kernels() { return baseline::kTileKernels; }
const ProductKernels& product_kernels() { return baseline::kProductKernels; }
#endif

namespace {

constexpr int kRows = 9;
constexpr int kColumns = 103;
constexpr int kCount = kRows * kColumns;

using Bytes = std::vector<std::byte>;

// Any NaN equals any NaN.
uint64_t digest_of(const std::byte* data, int count, DType dtype) {
  const int size = size_of(dtype);
  const uint64_t infinity = dtype == DType::Float16    ? 0x7c00
                            : dtype == DType::BFloat16 ? 0x7f80
                            : dtype == DType::Float32  ? 0x7f800000
                                                       : 0x7ffULL << 52;
  uint64_t digest = 0;
  for (int i = 0; i < count; ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, data + i * size, size);
    const bool is_nan = is_floating(dtype) && (bits & (~0ULL >> (65 - 8 * size))) > infinity;
    digest = (digest ^ (is_nan ? 1 : bits)) * 0x9e3779b97f4a7c15ULL + (digest >> 31);
  }
  return digest;
}

// Small numbers, and among them any bits at all.
Bytes sample(DType dtype, int seed) {
  std::mt19937_64 random(seed);
  Bytes bytes(3 * kTile * sizeof(double));
  for (size_t at = 0; at < bytes.size(); at += size_of(dtype)) {
    const uint64_t bits = random();
    std::memcpy(&bytes[at], &bits, size_of(dtype));
    with_real_type(dtype, [&]<class T>(T) {
      const T small = T(static_cast<int>(bits % 4001) - 2000) / T(37);
      std::memcpy(&bytes[at], &small, bits % 7 == 0 ? 0 : sizeof(T));
    });
  }
  return bytes;
}

// On aarch64 the others call the C library, which rounds otherwise than SLEEF.
bool has_our_formula(Op op, DType dtype) {
  constexpr Op kOps[] = {Op::Exp,     Op::Log,  Op::Log1p, Op::Tanh,
                         Op::Sigmoid, Op::Fmod, Op::Div,   Op::Philox};
  return has_instructions(op, dtype, dtype) || std::ranges::count(kOps, op) > 0 ||
         (dtype == DType::Float32 && (op == Op::Erf || op == Op::Expm1 || op == Op::Asin));
}

class Trial {
 public:
  explicit Trial(DType dtype) : dtype_(dtype) {
    // A dense array, one that is broadcast along its rows, and a strided one.
    for (const Layout& layout :
         {Layout::contiguous(kCount), Layout::of({{kColumns, 0}, {kRows, 1}}),
          Layout::of({{kCount, 3}})}) {
      program_.append({Op::Load, dtype, add_array(dtype, layout)});
    }
  }

  void add_operations() {
    const ValueId truth = add({Op::Lt, DType::UInt8, 0, {0, 2}});
#define EXT_ADD(Name, operands, types, result, cost) add_operation(Op::Name, Result::result, truth);
    EXT_MATH_OPS(EXT_ADD)
#undef EXT_ADD
  }

  void add_casts() {
    for (int to = 0; to <= static_cast<int>(DType::Float64); ++to) {
      if (!is_half(dtype_) || static_cast<DType>(to) == DType::Float32) {
        add({Op::Cast, static_cast<DType>(to), 0, {0}});
      }
    }
    if (dtype_ == DType::Float32) {
      add({Op::Cast, DType::Float16, 0, {0}});
      add({Op::Cast, DType::BFloat16, 0, {0}});
    }
  }

  void report() {
    program_.code.append(stores_);
    const auto interpreted = run("never");
    const auto generated = run("always");
    for (size_t i = 0; i < stores_.size(); ++i) {
      const Instruction& step = program_.code[stores_[i].operands[0]];
      const std::string name =
          c10::str(name_of(step.op), " ", name_of(dtype_), " ", name_of(step.dtype));
      TORCH_CHECK(interpreted[i] == generated[i], "Generated code differs in ", name);
      std::cout << name << " " << interpreted[i] << "\n";
    }
  }

 private:
  uint16_t add_array(DType dtype, const Layout& layout) {
    const int buffer = static_cast<int>(arrays_.size());
    bindings_.memory.push_back(arrays_.emplace_back(sample(dtype, buffer)).data());
    return program_.add_access({buffer, dtype, 0, layout});
  }

  ValueId add(const Instruction& instruction) {
    const ValueId value = program_.append(instruction);
    stores_.push_back({Op::Store,
                       instruction.dtype,
                       add_array(instruction.dtype, Layout::contiguous(kCount)),
                       {value}});
    return value;
  }

  void add_operation(Op op, Result result, ValueId truth) {
    if (tile_kernels().math(op, dtype_) != nullptr && has_our_formula(op, dtype_)) {
      add({op,
           result == Result::Truth ? DType::UInt8 : dtype_,
           0,
           {result == Result::Choice ? truth : ValueId{0}, 2, 1}});
    }
  }

  std::vector<uint64_t> run(const char* mode) {
    set_jit_mode(mode);
    const BoundSchedule schedule(program_, bindings_, {kTile});
    Interpreter(schedule).run({0, kCount}, kCount);
    std::vector<uint64_t> digests;
    for (const Instruction& store : stores_) {
      std::byte* memory = bindings_.address(program_.accesses[store.slot]);
      digests.push_back(digest_of(memory, kCount, store.dtype));
      std::memset(memory, 0, kCount * size_of(store.dtype));
    }
    return digests;
  }

  DType dtype_;
  Program program_;
  c10::SmallVector<Instruction, 0> stores_;
  std::vector<Bytes> arrays_;
  Bindings bindings_;
};

template <class T>
std::vector<T> ordinary(int seed) {
  std::mt19937_64 random(seed);
  std::vector<T> numbers(4 * kTile);
  std::ranges::generate(numbers, [&] { return T(static_cast<int>(random() % 2001) - 1000) / 97; });
  return numbers;
}

template <class T>
void report_folds(DType dtype) {
  std::vector<T> values = ordinary<T>(0);
  const Program program{{{Op::Load, dtype}}, {{0, dtype, 0, Layout::contiguous(kCount)}}, {}};
  const Bindings bindings{{reinterpret_cast<std::byte*>(values.data())}};
  for (const Reducer reducer : {Reducer::Sum, Reducer::Prod, Reducer::Min, Reducer::Max}) {
    T results[kRows];
    const Partials totals{reinterpret_cast<std::byte*>(results), nullptr};
    tile_kernels()
        .reduce(reducer, dtype)
        .fold(totals, bindings.memory[0], kRows, kColumns, 1, {{}, nullptr});
    const uint64_t digest = digest_of(totals.values, kRows, dtype);
    std::ranges::fill(results, 0);
    const Fold fold{reducer, false, 0};
    const BoundSchedule schedule(program, bindings, {kTile, fold.value, 1, {}, kColumns, fold});
    Interpreter(schedule).run({0, kCount}, kCount, &totals);
    TORCH_CHECK(schedule->folds() && digest == digest_of(totals.values, kRows, dtype),
                "Generated code differs in ", name_of(reducer));
    std::cout << name_of(reducer) << " " << name_of(dtype) << " " << digest << "\n";
  }
}

template <class T>
void report_products(DType dtype) {
  constexpr int kSide = 48;
  const ProductLoops<T>& loops = product_loops<T>();
  std::vector<T> x = ordinary<T>(1);
  std::vector<T> y = ordinary<T>(2);
  std::vector<T> sums(kSide * kSide);
  const auto report = [&](const char* name) {
    std::cout << name << " " << name_of(dtype) << " "
              << digest_of(reinterpret_cast<std::byte*>(sums.data()), kSide * kSide, dtype) << "\n";
    std::ranges::fill(sums, 0);
  };
  loops.multiply({kSide - 1, kSide, 37, x.data(), 37, 1, {y.data(), kSide}, {sums.data(), kSide}});
  report("multiply");
  loops.transpose({sums.data(), kSide}, {x.data(), 41}, kSide, 41);
  report("transpose");
  for (const DType stored : {DType::Float16, DType::BFloat16, DType::Int8}) {
    if (dtype == DType::Float32) {
      loops.widen({sums.data(), kSide}, {sample(stored, 3).data(), 45, stored}, kSide, 45);
      report("widen");
    }
  }
  // A dot product's order depends on the registers, but whole numbers add exactly.
  for (std::vector<T>* factor : {&x, &y}) {
    std::ranges::transform(*factor, factor->begin(), [](T number) { return std::trunc(number); });
  }
  loops.add_dots({sums.data(), kSide}, {x.data(), 64},
                 {reinterpret_cast<std::byte*>(y.data()), 64, dtype}, 3, kSide, 64);
  report("add_dots");
}

void report_all() {
  for (int number = 0; number < static_cast<int>(DType::Bool); ++number) {
    if (const auto dtype = static_cast<DType>(number); !is_complex(dtype)) {
      Trial trial(dtype);
      trial.add_casts();
      if (!is_half(dtype)) {
        trial.add_operations();
      }
      trial.report();
    }
  }
  report_folds<float>(DType::Float32);
  report_folds<double>(DType::Float64);
  report_products<float>(DType::Float32);
  report_products<double>(DType::Float64);
  std::cout << compiled_loops() << " loops were generated\n";
}

}  // namespace
}  // namespace ext::host

// NOLINTNEXTLINE(bugprone-exception-escape): the message is the report
int main() { ext::host::report_all(); }
