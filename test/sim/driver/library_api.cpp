#include "driver/library_api.h"

#include <algorithm>

#include "machine/float_environment.h"
#include "text.h"

namespace sim {
namespace {

uint8_t* storage_of(const Operand& operand, const GlobalMemory& memory, int device,
                    const char* kernel) {
  if (operand.bytes == 0) {
    return nullptr;
  }
  const std::shared_ptr<Allocation> allocation = memory.find(operand.address);
  if (!allocation || !allocation->contains(operand.address, operand.bytes) ||
      (allocation->owner() != device && allocation->owner() != kHost)) {
    throw Fault(
        Status::IllegalAddress,
        text(kernel, " on device ", device, ": out-of-bounds ", operand.name, " of ", operand.bytes,
             " bytes at ", hex(operand.address), ", ", memory.describe(operand.address)));
  }
  return allocation->storage(operand.address, operand.bytes);
}

}  // namespace

Status extSimLaunchReaching(const LibraryCall& call, Stream* handle,
                            const std::function<void(const Reach&)>& kernel) {
  return enter(call.name, Needs::Context, [&](Driver& driver) {
    Stream& stream = driver.own_stream(handle);
    driver.enqueue(stream, [&driver, device = stream.device, call, kernel] {
      if (!driver.settings.is_dry) {
        const DefaultFloatEnvironment environment;
        kernel([&](const Operand& operand) {
          return storage_of(operand, driver.memory, device, call.name);
        });
      }
      ++driver.counters.launches;
      if (driver.trace) {
        driver.trace->note(call);
      }
    });
  });
}

Status extSimLaunch(const LibraryCall& call, Stream* stream, const std::vector<Operand>& operands,
                    const LibraryKernel& kernel) {
  return extSimLaunchReaching(call, stream, [operands, kernel](const Reach& reach) {
    std::vector<uint8_t*> storages(operands.size());
    std::ranges::transform(operands, storages.begin(), reach);
    kernel(storages);
  });
}

}  // namespace sim
