// Loads the CUDA driver, and turns its results into errors.
#pragma once

#include <c10/util/Exception.h>

#include <string>
#include <string_view>

#include "targets/cuda/libraries/declarations.h"

namespace ext::cuda {

// The machine has no GPU, as opposed to one that cannot be used.
class NoGpu : public c10::Error {
 public:
  explicit NoGpu(std::string message) : c10::Error(std::move(message)) {}
};

struct Driver {
#define EXT_MEMBER(name, ...) CUresult (*name)(__VA_ARGS__);
  EXT_DRIVER_FUNCTIONS(EXT_MEMBER)
#undef EXT_MEMBER
};

// Loads and initialises the driver at the first call. Throws NoGpu if there is no driver or no
// GPU, and c10::Error if there is one that cannot be used, as in a forked child.
const Driver& driver();

// Whether this process was forked from one that had started the driver. A call could hang there.
bool has_inherited_driver();

std::string describe_driver();

// Throws an error that names the call, the cause and the remedy; OutOfMemoryError if it is that.
void check(CUresult result, std::string_view call);

#define EXT_CUDA_CALL(name, ...) ::ext::cuda::check(::ext::cuda::driver().name(__VA_ARGS__), #name)

}  // namespace ext::cuda
