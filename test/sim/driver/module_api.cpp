// Modules and launches.
#include <algorithm>
#include <cstring>
#include <string_view>

#include "driver/driver.h"
#include "isa/assembler.h"
#include "isa/decoder.h"
#include "machine/launch.h"
#include "ptx/parser.h"
#include "text.h"

namespace sim {
namespace {

constexpr std::string_view kElfMagic = "\177ELF";

// What an initializer leaves out is zero.
uint64_t create_variable(Driver& driver, const ptx::Declaration& variable) {
  const uint64_t bytes = variable.bytes();
  require(bytes > 0 && variable.initializer.size() <= variable.elements, Status::InvalidPtx,
          "a variable's size is missing or too small");
  require(driver.memory.bytes_in_use(current_context()->ordinal) + bytes <=
              driver.settings.memory_bytes,
          Status::OutOfMemory);
  Allocation& allocation = driver.memory.allocate(current_context()->ordinal, bytes);
  uint8_t* next = allocation.storage(allocation.address(), bytes);
  std::memset(next, 0, bytes);
  for (const ptx::Operand& element : variable.initializer) {
    const std::optional<uint64_t> bits = isa::literal_bits(element, variable.type);
    if (!bits) {
      throw Error(Status::InvalidPtx, text(variable.name, " has an unsupported initializer"));
    }
    std::memcpy(next, &*bits, variable.type.bytes());
    next += variable.type.bytes();
  }
  return allocation.address();
}

std::unique_ptr<Module> load(Driver& driver, std::string_view image) {
  auto module = std::make_unique<Module>();
  if (image.starts_with(kElfMagic)) {
    require(driver.settings.is_dry, Status::NoBinaryForGpu, "only PTX can be simulated");
    module->is_cubin = true;
    module->functions.push_back({current_context()->ordinal, {}});
    module->functions[0].kernel.name = "cubin";
    return module;
  }
  const ptx::Module parsed = ptx::parse(image, driver.settings.ptx_version());
  require(parsed.architecture <= driver.settings.capability, Status::InvalidPtx,
          "the PTX is for a newer architecture than the device's");

  isa::GlobalAddresses globals;
  for (const ptx::Declaration& variable : parsed.variables) {
    if (variable.space == Space::Global || variable.space == Space::Constant) {
      globals[&variable] = create_variable(driver, variable);
    }
  }
  for (const ptx::Function& function : parsed.functions) {
    if (function.is_kernel) {
      module->functions.push_back(
          {current_context()->ordinal, isa::assemble(parsed, function, globals)});
    }
  }
  return module;
}

void check_limit(const Kernel& kernel, const char* what, uint64_t value, uint64_t least,
                 uint64_t most) {
  if (value < least || value > most) {
    throw Error(Status::InvalidValue, text("kernel ", kernel.name, ": ", what, " is ", value,
                                           ", outside [", least, ", ", most, "]"));
  }
}

void check_limits(const Launch& launch, uint64_t most_shared_bytes) {
  const Kernel& kernel = launch.kernel;
  for (int axis = 0; axis < 3; ++axis) {
    check_limit(kernel, "a grid dimension", launch.grid_size[axis], 1, kMaxGrid[axis]);
    check_limit(kernel, "a block dimension", launch.block_size[axis], 1, kMaxBlock[axis]);
  }
  check_limit(kernel, "the block size", volume(launch.block_size), 1, kernel.max_threads);
  check_limit(kernel, "the shared memory size", kernel.shared_bytes + launch.dynamic_shared_bytes,
              0, most_shared_bytes);
}

std::vector<uint8_t> copy_arguments(const Kernel& kernel, void** arguments) {
  std::vector<uint8_t> bytes(kernel.parameter_bytes, kPoisonByte);
  for (size_t index = 0; index < kernel.parameters.size(); ++index) {
    require(arguments != nullptr && arguments[index] != nullptr, Status::InvalidValue,
            "an argument is missing");
    const Extent& parameter = kernel.parameters[index];
    std::memcpy(bytes.data() + parameter.offset, arguments[index], parameter.bytes);
  }
  return bytes;
}

void run(Driver& driver, Launch& launch) {
  // A sample changes nothing, so only a trace needs it.
  if (!launch.kernel.code.empty() && (driver.trace || !launch.is_sampled())) {
    execute(launch);
  }
  ++driver.counters.launches;
  driver.counters.blocks += volume(launch.grid_size);
  driver.counters.add_traffic(launch.profile.counters);
  if (driver.trace) {
    driver.trace->note(launch);
  }
}

}  // namespace

SIM_EXPORT Status cuModuleLoadData(Module** handle, const void* image) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    Module*& result = output(handle);
    require(image != nullptr, Status::InvalidValue, "the image is null");
    std::unique_ptr<Module> module = load(driver, static_cast<const char*>(image));
    result = module.get();
    for (const Function& function : module->functions) {
      driver.functions.insert(&function);
    }
    driver.modules[result] = std::move(module);
  });
}

SIM_EXPORT Status cuModuleGetFunction(const Function** handle, const Module* module,
                                      const char* name) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    require(driver.modules.contains(module), Status::InvalidHandle, "unknown module");
    require(name != nullptr, Status::InvalidValue, "the name is null");
    for (const Function& function : module->functions) {
      if (module->is_cubin || function.kernel.name == name) {
        output(handle) = &function;
        return;
      }
    }
    throw Error(Status::NotFound);
  });
}

SIM_EXPORT Status cuFuncGetAttribute(int* value, int attribute, const Function* function) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    constexpr int kSharedSizeBytes = 1;
    require(driver.functions.contains(function), Status::InvalidHandle, "unknown function");
    require(attribute == kSharedSizeBytes, Status::InvalidValue, "unknown attribute");
    output(value) = function->kernel.shared_bytes;
  });
}

SIM_EXPORT Status cuFuncSetAttribute(Function* function, int attribute, int value) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    constexpr int kMaxDynamicSharedSizeBytes = 8;
    require(driver.functions.contains(function), Status::InvalidHandle, "unknown function");
    require(attribute == kMaxDynamicSharedSizeBytes, Status::InvalidValue, "unknown attribute");
    const Kernel& kernel = function->kernel;
    check_limit(kernel, "the dynamic shared memory size", value, 0,
                kMaxSharedBytesOnRequest - kernel.shared_bytes);
    function->most_shared_bytes = kernel.shared_bytes + value;
  });
}

SIM_EXPORT Status cuLaunchKernel(const Function* function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, Stream* handle,
                                 void** arguments, void** extra) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    require(driver.functions.contains(function), Status::InvalidHandle, "unknown function");
    require(function->device == current_context()->ordinal, Status::InvalidHandle,
            "the function belongs to another context");
    require(extra == nullptr, Status::NotSupported, "arguments must come in kernelParams");
    Stream& stream = driver.own_stream(handle);
    Launch launch{
        .kernel = function->kernel,
        .device = function->device,
        .grid_size = {grid_x, grid_y, grid_z},
        .block_size = {block_x, block_y, block_z},
        .dynamic_shared_bytes = shared_bytes,
        .parameters = copy_arguments(function->kernel, arguments),
        .memory = driver.memory,
        .is_dry = driver.settings.is_dry,
        .finds_races = driver.settings.finds_races,
    };
    check_limits(launch, function->most_shared_bytes);
    driver.enqueue(stream,
                   [&driver, launch = std::move(launch)]() mutable { run(driver, launch); });
  });
}

}  // namespace sim
