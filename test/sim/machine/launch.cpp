#include "machine/launch.h"

#include <cfenv>

#include "machine/block.h"

namespace sim {
namespace {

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

}  // namespace

void execute(Launch& launch) {
  const DefaultFloatEnvironment environment;
  Block block(launch);
  ++launch.counters.launches;
  // CUDA promises no order of blocks. Going backwards exposes kernels that count on the usual one.
  for (uint64_t remaining = volume(launch.grid_size); remaining > 0; --remaining) {
    ++launch.counters.blocks;
    block.run(coordinates(remaining - 1, launch.grid_size));
  }
}

}  // namespace sim
