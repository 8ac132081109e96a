#include "targets/cuda/libraries/cufft.h"

#include "targets/cuda/libraries/toolkit.h"

namespace ext::cuda {
namespace {

struct CufftFunctions {
#define EXT_MEMBER(name, Result, ...) Result (*name)(__VA_ARGS__);
  EXT_CUFFT_FUNCTIONS(EXT_MEMBER)
#undef EXT_MEMBER
};

const CufftFunctions& cufft() {
  static const CufftFunctions functions = [] {
    const SharedLibrary library =
        open_toolkit_library("libcufft.so.12", "TORCH_EXT_CUFFT",
                             "cuFFT, which does Fourier transforms,", "nvidia-cufft", "cuda-math");
    CufftFunctions found{};
#define EXT_LOAD(name, ...) library.bind(found.name, #name, "cuFFT 12");
    EXT_CUFFT_FUNCTIONS(EXT_LOAD)
#undef EXT_LOAD
    return found;
  }();
  return functions;
}

void check_cufft(int result, const char* call) {
  TORCH_CHECK_WITH(OutOfMemoryError, result != cufft_api::kNoMemory, call,
                   " ran out of GPU memory. Delete the tensors that are no longer needed.");
  TORCH_CHECK(result == 0, call, " failed with cufftResult ", result);
}

#define EXT_CUFFT_CALL(name, ...) check_cufft(cufft().name(__VA_ARGS__), #name)

}  // namespace

std::string describe_cufft() {
  return file_containing(reinterpret_cast<const void*>(cufft().cufftCreate));
}

Cufft::Plan::Plan() { EXT_CUFFT_CALL(cufftCreate, &handle); }

Cufft::Plan::~Plan() { cufft().cufftDestroy(handle); }

void Cufft::transform(CUstream stream, const DenseTransform& transform, TakeScratch take_scratch) {
  const auto make = [&] {
    auto plan = std::make_unique<Plan>();
    std::array<long long, Fourier::kMaxRank> lengths{};
    std::ranges::copy(transform.lengths, lengths.begin());
    EXT_CUFFT_CALL(cufftSetAutoAllocation, plan->handle, 0);
    // Without embedding sizes it takes both arrays to be contiguous, and ignores their strides.
    EXT_CUFFT_CALL(cufftXtMakePlanMany, plan->handle, transform.rank, lengths.data(), nullptr, 1, 1,
                   data_type_of(transform.input_dtype), nullptr, 1, 1,
                   data_type_of(transform.output_dtype), transform.batch, &plan->work_bytes,
                   data_type_of(complex_of(transform.input_dtype)));
    return plan;
  };
  Key key;
  key.add_words(transform.input_dtype, transform.output_dtype, transform.batch);
  key.add_bytes(transform.lengths.data(), transform.rank);
  try {
    const Plan& plan = *plans_.find_or_make(key, make);
    EXT_CUFFT_CALL(cufftSetStream, plan.handle, stream);
    if (plan.work_bytes > 0) {
      EXT_CUFFT_CALL(cufftSetWorkArea, plan.handle, take_scratch(plan.work_bytes));
    }
    EXT_CUFFT_CALL(cufftXtExec, plan.handle, transform.input, transform.output,
                   transform.is_forward ? cufft_api::kForward : cufft_api::kInverse);
  } catch (const c10::OutOfMemoryError&) {
    plans_.clear();
    throw;
  }
}

}  // namespace ext::cuda
