// Where that library is MKL it is called directly, which saves a copy and lets its plans be kept.
#include "targets/host/libraries/fft.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/_fft_c2c_cpu_dispatch.h>
#include <ATen/ops/_fft_c2r_cpu_dispatch.h>
#include <ATen/ops/_fft_r2c_cpu_dispatch.h>
#include <ATen/ops/from_blob.h>

#include <bit>
#include <complex>

#include "targets/host/libraries/plain_dispatch.h"
#include "targets/host/tiles/parallel.h"
#include "targets/ir/cache.h"

// From mkl_dfti.h. They are null where LibTorch has no MKL.
extern "C" {
[[gnu::weak]] long DftiCreateDescriptor_s_1d(void** plan, int domain, long length);
[[gnu::weak]] long DftiCreateDescriptor_d_1d(void** plan, int domain, long length);
[[gnu::weak]] long DftiCreateDescriptor_s_md(void** plan, int domain, long rank, long* lengths);
[[gnu::weak]] long DftiCreateDescriptor_d_md(void** plan, int domain, long rank, long* lengths);
[[gnu::weak]] long DftiSetValue(void* plan, int setting, ...);
[[gnu::weak]] long DftiCommitDescriptor(void* plan);
[[gnu::weak]] long DftiComputeForward(void* plan, void* input, ...);
[[gnu::weak]] long DftiComputeBackward(void* plan, void* input, ...);
[[gnu::weak]] long DftiFreeDescriptor(void** plan);
[[gnu::weak]] char* DftiErrorMessage(long status);
}

namespace ext::host {
namespace {

using enum Fourier::Direction;

constexpr long kMemoryError = 1;
constexpr int kForwardScale = 4;
constexpr int kBackwardScale = 5;
constexpr int kNumberOfTransforms = 7;
constexpr int kConjugateEvenStorage = 10;
constexpr int kPlacement = 11;
constexpr int kInputStrides = 12;
constexpr int kOutputStrides = 13;
constexpr int kInputDistance = 14;
constexpr int kOutputDistance = 15;
constexpr int kComplexDomain = 32;
constexpr int kRealDomain = 33;
constexpr int kComplexComplex = 39;
constexpr int kNotInPlace = 44;

bool has_mkl() {
  return DftiCreateDescriptor_s_1d != nullptr && DftiCreateDescriptor_d_1d != nullptr &&
         DftiCreateDescriptor_s_md != nullptr && DftiCreateDescriptor_d_md != nullptr;
}

void check_mkl(long status) {
  TORCH_CHECK_WITH(OutOfMemoryError, status != kMemoryError,
                   "The host has no memory left for a Fourier transform");
  TORCH_CHECK(status == 0, "MKL FFT error: ", DftiErrorMessage(status));
}

struct FreePlan {
  void operator()(void* plan) const { DftiFreeDescriptor(&plan); }
};
using Plan = std::unique_ptr<void, FreePlan>;

bool is_forward(const Fourier& fourier) {
  return fourier.direction != Backward && fourier.direction != ToReal;
}

Plan make_plan(const Fourier& fourier, bool is_single, double scale) {
  const auto& [direction, rank, batch, batch_stride, lengths, strides] = fourier;
  // The first stride is an offset.
  std::array<long, Fourier::kMaxRank> sizes{};
  std::array<long, Fourier::kMaxRank + 1> input_strides{};
  std::array<long, Fourier::kMaxRank + 1> output_strides{};
  long output_size = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    sizes[axis] = lengths[axis];
    input_strides[axis + 1] = strides[axis];
    output_strides[axis + 1] = output_size;
    output_size *=
        direction == FromReal && axis == rank - 1 ? lengths[axis] / 2 + 1 : lengths[axis];
  }
  const int domain = direction == Forward || direction == Backward ? kComplexDomain : kRealDomain;
  void* made = nullptr;
  check_mkl(rank == 1 ? (is_single ? DftiCreateDescriptor_s_1d : DftiCreateDescriptor_d_1d)(
                            &made, domain, sizes[0])
                      : (is_single ? DftiCreateDescriptor_s_md : DftiCreateDescriptor_d_md)(
                            &made, domain, rank, sizes.data()));
  Plan plan(made);
  const auto set = [&](int setting, auto value) { check_mkl(DftiSetValue(made, setting, value)); };
  set(kPlacement, kNotInPlace);
  set(kNumberOfTransforms, long{batch});
  set(kInputDistance, long{batch_stride});
  set(kOutputDistance, output_size);
  set(kInputStrides, input_strides.data());
  set(kOutputStrides, output_strides.data());
  if (domain == kRealDomain) {
    set(kConjugateEvenStorage, kComplexComplex);
  }
  set(is_forward(fourier) ? kForwardScale : kBackwardScale, scale);
  check_mkl(DftiCommitDescriptor(made));
  return plan;
}

// A plan has tables as long as its axes, and is made for a number of threads.
void* plan_for(const Fourier& fourier, bool is_single, double scale) {
  constexpr size_t kElementsToKeep = 1 << 22;
  constexpr size_t kLeastWeight = kElementsToKeep / 64;
  thread_local Cache<Plan> plans(kElementsToKeep);
  Key key;
  key.add_bytes(&fourier, 1);
  key.add_words(is_single, std::bit_cast<uint64_t>(scale), thread_count());
  return plans
      .find_or_make(
          key, [&] { return make_plan(fourier, is_single, scale); },
          std::max<size_t>(std::ranges::max(fourier.lengths), kLeastWeight))
      .get();
}

// Each element beyond the half is the conjugate of the one at the negated indices.
template <class T>
void complete_spectra(std::complex<T>* spectra, const Fourier& fourier) {
  const int64_t length = fourier.lengths[fourier.rank - 1];
  const int64_t inner = fourier.rank > 1 ? fourier.lengths[fourier.rank - 2] : 1;
  const int64_t outer = fourier.rank > 2 ? fourier.lengths[0] : 1;
  parallel_for(fourier.batch * outer * inner, 2 * length, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t plane = row / inner;
      const int64_t mirrored_plane = plane - plane % outer + (outer - plane % outer) % outer;
      const int64_t mirrored = mirrored_plane * inner + (inner - row % inner) % inner;
      const std::complex<T>* __restrict from = spectra + (mirrored + 1) * length;
      std::complex<T>* __restrict to = spectra + row * length;
      for (int64_t k = length / 2 + 1; k < length; ++k) {
        to[k] = std::conj(from[-k]);
      }
    }
  });
}

void transform_by_aten(const BoundKernel& bound, const Fourier& fourier, bool is_single,
                       double scale) {
  const PlainDispatch plain;
  const auto& [direction, rank, batch, batch_stride, lengths, strides] = fourier;
  at::DimVector sizes{batch};
  at::DimVector steps{batch_stride};
  at::DimVector dims;
  for (int axis = 0; axis < rank; ++axis) {
    sizes.push_back(direction == ToReal ? lengths[axis] / 2 + 1 : lengths[axis]);
    steps.push_back(strides[axis]);
    dims.push_back(axis + 1);
  }
  const bool is_from_real = direction == FromReal || direction == FromRealToWhole;
  const at::ScalarType real = is_single ? at::kFloat : at::kDouble;
  const at::Tensor input = at::from_blob(bound.address_of(Fourier::kInput), sizes, steps,
                                         is_from_real ? real : c10::toComplexType(real));
  const at::Tensor result = is_from_real ? at::cpu::_fft_r2c(input, dims, 0, direction == FromReal)
                            : direction == ToReal
                                ? at::cpu::_fft_c2r(input, dims, 0, lengths[0])
                                : at::cpu::_fft_c2c(input, dims, 0, direction == Forward);
  at::from_blob(bound.address_of(Fourier::kOutput), result.sizes(), result.options())
      .copy_(scale == 1 ? result : result.mul_(scale));
}

}  // namespace

// MKL has code for each short length of contiguous complex signals, which also serves the halved
// spectra of even length. Ours saves the passes that it takes for the rest.
bool library_is_quicker(const Fourier& fourier) {
  const int64_t length = fourier.lengths[0];
  const bool is_complex = fourier.direction == Forward || fourier.direction == Backward;
  return has_mkl() && (is_complex ? fourier.strides[0] == 1 || length > 8
                                  : fourier.direction == FromReal && length % 2 == 0);
}

void transform_by_library(const BoundKernel& bound, const Fourier& fourier) {
  const DType dtype = bound.kernel->arrays[Fourier::kInput].access.dtype;
  const bool is_single = dtype == DType::Float32 || dtype == DType::Complex64;
  const auto scale = std::bit_cast<double>(bound.kernel->numbers[Fourier::kScale]);
  if (!has_mkl()) {
    transform_by_aten(bound, fourier, is_single, scale);
    return;
  }
  std::byte* const output = bound.address_of(Fourier::kOutput);
  check_mkl((is_forward(fourier) ? DftiComputeForward : DftiComputeBackward)(
      plan_for(fourier, is_single, scale), bound.address_of(Fourier::kInput), output));
  if (fourier.direction == FromRealToWhole) {
    is_single ? complete_spectra(reinterpret_cast<std::complex<float>*>(output), fourier)
              : complete_spectra(reinterpret_cast<std::complex<double>*>(output), fourier);
  }
}

}  // namespace ext::host
