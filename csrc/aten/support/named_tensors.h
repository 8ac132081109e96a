// Named dimensions, which PyTorch dropped in 2.13.
#pragma once

#include <ATen/core/Tensor.h>
#include <torch/version.h>

#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 13

#include <ATen/NamedTensorUtils.h>

// The last parameter of MetaBase::set_output_*, and the argument that passes it on.
#define EXT_NAMES_PARAMETER , at::DimnameList names
#define EXT_NAMES_ARGUMENT , names

namespace ext::aten {

inline bool has_names(const at::Tensor& tensor) { return tensor.has_names(); }

inline void name_dimensions(const at::Tensor& tensor, at::DimnameList names) {
  at::namedinference::propagate_names_if_nonempty(tensor, names);
}

inline void copy_names(const at::Tensor& to, const at::Tensor& from) {
  if (from.has_names()) {
    name_dimensions(to, from.names());
  }
}

using IgnoreNames = at::NoNamesGuard;

}  // namespace ext::aten

#else

#define EXT_NAMES_PARAMETER
#define EXT_NAMES_ARGUMENT

namespace ext::aten {

inline bool has_names(const at::Tensor&) { return false; }

inline void name_dimensions(const at::Tensor&) {}

inline void copy_names(const at::Tensor&, const at::Tensor&) {}

struct [[maybe_unused]] IgnoreNames {};

}  // namespace ext::aten

#endif
