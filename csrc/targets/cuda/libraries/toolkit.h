// Finds the libraries of NVIDIA's toolkit.
#pragma once

#include "targets/support/shared_library.h"

namespace ext::cuda {

// A library of NVIDIA's: from where the setting says, or else from its wheel, conda or a toolkit.
// The last three arguments are for the error.
SharedLibrary open_toolkit_library(const std::string& file, const char* setting, const char* title,
                                   const char* package, const char* extra = "cuda");

}  // namespace ext::cuda
