// What cuSOLVER's entry points share: handles, work areas, and the checks of both.
#pragma once

#include <list>
#include <vector>

#include "libraries/entry.h"
#include "libraries/lapack.h"

namespace sim::cusolver {

// Of cusolverStatus_t.
constexpr int kNotInitialized = 1;
constexpr int kInvalidValue = 3;
constexpr int kExecutionFailed = 6;

// The real library's batched functions refuse about as many.
constexpr int kLargestBatch = 32'000;

struct Handle {
  Device* context;
  Stream* stream = nullptr;
};
struct Options {};

inline std::list<Handle> handles;
inline std::list<Options> options;
inline std::list<Options> jacobi_options;

inline void check(bool condition, const char* reason, int status = kInvalidValue) {
  refuse_unless(condition, reason, status);
}

// A routine with its arguments, which either tells the size of its work areas or runs.
struct Call {
  std::vector<DeviceMatrix> matrices;  // the first one decides those sizes
  int64_t batch = 1;
  std::function<void(const Reach& reach, int64_t index, int* info)> solve;

  size_t device_bytes() const {
    const DeviceMatrix& a = matrices[0];
    return (a.rows + a.columns + 1) * batch * a.element_bytes();
  }
  size_t host_bytes() const { return matrices[0].rows; }

  void check_arguments(const Handle* handle) const {
    check(is_among(handle, handles), "unknown handle", kNotInitialized);
    check(handle->context == context_of_thread(), "the handle's context is not current",
          kExecutionFailed);
    check(batch > 0 && batch <= kLargestBatch, "the batch is empty or too large");
    check(std::ranges::all_of(matrices, &DeviceMatrix::is_well_formed), "a matrix is malformed");
  }

  // It soils the whole work area, which shows one that overlaps an operand.
  void launch(const char* name, const Handle* handle, void* work, size_t bytes, int* info) const {
    const Status status = extSimLaunchReaching(
        matrices[0].in_call(name, batch), handle->stream, [=, *this](const Reach& reach) {
          std::fill_n(reach({"work area", reinterpret_cast<uint64_t>(work), bytes}), bytes, 0xff);
          for (int64_t i = 0; i < batch; ++i) {
            solve(reach, i, integers_at(reach, "info", info + i, 1));
          }
        });
    check(status == Status::Success, "the launch failed", kExecutionFailed);
  }
};

using MakeCall = std::function<Call()>;

// The 32-bit functions count their one work area in elements.
inline int tell_size(const char* name, Handle* handle, int* size, const MakeCall& make) {
  return status_of(name, [&] {
    const Call call = make();
    call.check_arguments(handle);
    *size = call.device_bytes() / call.matrices[0].element_bytes();
  });
}

// getrf is not told the size.
inline int run(const char* name, Handle* handle, void* work, int64_t size, int* info,
               const MakeCall& make) {
  return status_of(name, [&] {
    const Call call = make();
    call.check_arguments(handle);
    check(size * call.matrices[0].element_bytes() >= call.device_bytes(), "too small a work area");
    call.launch(name, handle, work, call.device_bytes(), info);
  });
}

inline int tell_sizes(const char* name, Handle* handle, const Options* given, size_t* device_bytes,
                      size_t* host_bytes, const MakeCall& make) {
  return status_of(name, [&] {
    const Call call = make();
    call.check_arguments(handle);
    check(is_among(given, options), "unknown parameters");
    *device_bytes = call.device_bytes();
    *host_bytes = call.host_bytes();
  });
}

struct WorkAreas {
  void* device;
  size_t device_bytes;
  void* host;
  size_t host_bytes;
};

inline int run(const char* name, Handle* handle, const Options* given, const WorkAreas& work,
               int* info, const MakeCall& make) {
  return status_of(name, [&] {
    const Call call = make();
    call.check_arguments(handle);
    check(is_among(given, options), "unknown parameters");
    check(work.device_bytes >= call.device_bytes() && work.host_bytes >= call.host_bytes(),
          "too small a work area");
    std::memset(work.host, 0xff, work.host_bytes);
    call.launch(name, handle, work.device, work.device_bytes, info);
  });
}

// For LAPACK, of any type, and ample for any routine on the matrix.
struct Spare {
  explicit Spare(const DeviceMatrix& a)
      : size(8 * (a.rows + 16) * (a.columns + 16) + 4160), memory(size) {}
  void* data() { return memory.data(); }

  int size;
  std::vector<std::complex<double>> memory;
};

}  // namespace sim::cusolver

#define SIM_UNPACK(...) __VA_ARGS__

// A pair of the 64-bit functions. `call` makes a Call of the parameters.
#define SIM_DEFINE_PAIR(name, parameters, call)                                                 \
  SIM_EXPORT int name##_bufferSize(Handle* handle, Options* given, SIM_UNPACK parameters,       \
                                   size_t* device_bytes, size_t* host_bytes) {                  \
    return tell_sizes(__func__, handle, given, device_bytes, host_bytes, [&] { return call; }); \
  }                                                                                             \
  SIM_EXPORT int name(Handle* handle, Options* given, SIM_UNPACK parameters, void* device,      \
                      size_t device_bytes, void* host, size_t host_bytes, int* info) {          \
    return run(__func__, handle, given, {device, device_bytes, host, host_bytes}, info,         \
               [&] { return call; });                                                           \
  }
