// The driver API's result codes, and the exception that carries one to an entry point.
#pragma once

#include <stdexcept>
#include <string>

namespace sim {

// CUresult.
enum class Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  Deinitialized = 4,
  StubLibrary = 34,
  DeviceUnavailable = 46,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  InvalidContext = 201,
  NoBinaryForGpu = 209,
  InvalidPtx = 218,
  UnsupportedPtxVersion = 222,
  InvalidHandle = 400,
  NotFound = 500,
  NotReady = 600,
  IllegalAddress = 700,
  LaunchOutOfResources = 701,
  LaunchTimeout = 702,
  PeerAccessAlreadyEnabled = 704,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  NotSupported = 801,
  SystemDriverMismatch = 803,
  Unknown = 999,
};

// A failed call. The reason goes to stderr; failures that correct programs meet have none.
struct Error : std::runtime_error {
  explicit Error(Status status, const std::string& reason = "")
      : std::runtime_error(reason), status(status) {}

  Status status;
};

// An error in a running kernel, which makes every later call fail.
struct Fault : Error {
  using Error::Error;
};

inline void require(bool condition, Status status, const char* reason = "") {
  if (!condition) {
    throw Error(status, reason);
  }
}

}  // namespace sim
