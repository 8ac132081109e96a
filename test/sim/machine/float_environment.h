// The floating-point environment in which simulated work runs.
#pragma once

#include <cfenv>

namespace sim {

// The calling thread may flush subnormals or round differently; a GPU would not notice.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

}  // namespace sim
