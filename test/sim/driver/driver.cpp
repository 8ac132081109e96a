#include "driver/driver.h"

#include <pthread.h>

#include <cstdio>
#include <mutex>
#include <string_view>
#include <utility>

namespace sim {
namespace {

std::mutex driver_mutex;
bool is_forked_child = false;

// Never destroyed: clients may call from their own static destructors.
Driver& the_driver() {
  static Driver& driver = *new Driver;
  return driver;
}

std::string_view without_version(std::string_view entry_point) {
  return entry_point.substr(0, entry_point.find("_v"));
}

void fail_if_planned(Driver& driver, std::string_view entry_point) {
  std::vector<PlannedFailure>& failures = driver.planned_failures;
  for (auto failure = failures.begin(); failure != failures.end(); ++failure) {
    if (without_version(failure->entry_point) == without_version(entry_point) &&
        --failure->calls_left == 0) {
      const Status status = failure->status;
      failures.erase(failure);
      throw Error(status);
    }
  }
}

void check_needs(const Driver& driver, Needs needs) {
  if (needs >= Needs::Initialization) {
    require(!driver.devices.empty(), Status::NotInitialized, "cuInit has not succeeded");
  }
  if (needs >= Needs::Context) {
    require(current_context() != nullptr, Status::InvalidContext, "no context is current");
    require(driver.sticky_error == Status::Success, driver.sticky_error);
  }
}

Status report(const char* entry_point, Status status, const std::exception& error) {
  if (*error.what() != '\0') {
    std::fprintf(stderr, "CUDA simulator: %s: %s\n", entry_point, error.what());
  }
  return status;
}

}  // namespace

Device& Driver::device(int ordinal) {
  require(ordinal >= 0 && ordinal < settings.devices, Status::InvalidDevice);
  return devices[ordinal];
}

Device& Driver::context(const Device* handle) {
  for (Device& device : devices) {
    if (&device == handle && device.is_retained) {
      return device;
    }
  }
  throw Error(Status::InvalidContext, "unknown context");
}

Stream& Driver::stream(Stream* handle) {
  if (handle == nullptr) {
    return current_context()->null_stream();
  }
  for (const Device& device : devices) {
    if (device.owns(handle)) {
      return *handle;
    }
  }
  throw Error(Status::InvalidHandle, "unknown stream");
}

Stream& Driver::own_stream(Stream* handle) {
  Stream& found = stream(handle);
  require(found.device == current_context()->ordinal, Status::InvalidHandle,
          "the stream belongs to another context");
  return found;
}

Event& Driver::event(const Event* handle) {
  require(events.contains(handle), Status::InvalidHandle, "unknown event");
  return *events[handle];
}

void Driver::enqueue(Stream& stream, std::function<void()> work, std::vector<Mark> prerequisites) {
  devices[stream.device].enqueue(stream, std::move(work), std::move(prerequisites));
}

Device*& current_context() {
  thread_local Device* context = nullptr;
  return context;
}

Status enter(const char* entry_point, Needs needs, const std::function<void(Driver&)>& body) {
  // A thread that did not survive the fork may hold the lock.
  if (is_forked_child) {
    return Status::NotInitialized;
  }
  const std::lock_guard lock(driver_mutex);
  try {
    Driver& driver = the_driver();
    if (driver.trace) {
      driver.trace->note_call(entry_point);
    }
    fail_if_planned(driver, entry_point);
    check_needs(driver, needs);
    body(driver);
    return Status::Success;
  } catch (const Fault& fault) {
    the_driver().sticky_error = fault.status;
    return report(entry_point, fault.status, fault);
  } catch (const Error& error) {
    return report(entry_point, error.status, error);
  } catch (const std::exception& error) {
    return report(entry_point, Status::Unknown, error);
  }
}

void disable_in_forked_children() {
  pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
}

}  // namespace sim
