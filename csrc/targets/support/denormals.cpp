#include "targets/support/denormals.h"

#include <ATen/Context.h>

namespace ext {

void DenormalMode::set(bool flushes) {
  if (flushes != flushes_denormals()) {
    at::globalContext().setFlushDenormal(flushes);
  }
}

}  // namespace ext
