// For calls of LibTorch's operators from within a kernel.
#pragma once

#include <c10/core/impl/LocalDispatchKeySet.h>

namespace ext::host {

// A kernel runs in whichever call flushes, which may be under a mode or a transform of Python's.
struct PlainDispatch {
  c10::impl::ForceDispatchKeyGuard guard{
      c10::default_included_set, c10::default_excluded_set | c10::autograd_dispatch_keyset |
                                     c10::python_ks |
                                     c10::DispatchKeySet(c10::DispatchKey::PythonDispatcher)};
};

}  // namespace ext::host
