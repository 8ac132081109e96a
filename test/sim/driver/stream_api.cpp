// Streams and events.
#include "driver/driver.h"

namespace sim {
namespace {

constexpr unsigned kStreamNonBlocking = 0x1;
constexpr unsigned kEventBlockingSync = 0x1;
constexpr unsigned kEventDisableTiming = 0x2;
constexpr int kLeastPriority = 0;
constexpr int kGreatestPriority = -5;

}  // namespace

SIM_EXPORT Status cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return enter(__func__, Needs::Context, [&](Driver&) {
    if (least != nullptr) {
      *least = kLeastPriority;
    }
    if (greatest != nullptr) {
      *greatest = kGreatestPriority;
    }
  });
}

// A priority is a hint, which promises no order.
SIM_EXPORT Status cuStreamCreateWithPriority(Stream** stream, unsigned flags, int /*priority*/) {
  return enter(__func__, Needs::Context, [&](Driver&) {
    Stream*& result = output(stream);
    require((flags & ~kStreamNonBlocking) == 0, Status::InvalidValue, "unknown flags");
    result = &current_context()->create_stream(flags != kStreamNonBlocking);
  });
}

SIM_EXPORT Status cuStreamSynchronize(Stream* handle) {
  return enter(__func__, Needs::Context,
               [&](Driver& driver) { driver.stream(handle).end().reach(); });
}

SIM_EXPORT Status cuStreamQuery(Stream* handle) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    Stream& stream = driver.stream(handle);
    require(stream.end().poll(stream.refusals), Status::NotReady);
  });
}

SIM_EXPORT Status cuStreamWaitEvent(Stream* stream, const Event* event, unsigned flags) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    require(flags == 0, Status::InvalidValue, "the flags must be 0");
    driver.enqueue(driver.stream(stream), [] {}, {driver.event(event).mark});
  });
}

SIM_EXPORT Status cuEventCreate(Event** handle, unsigned flags) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    Event*& result = output(handle);
    require((flags & ~(kEventBlockingSync | kEventDisableTiming)) == 0, Status::InvalidValue,
            "unsupported flags");
    auto event = std::make_unique<Event>(
        Event{.device = current_context()->ordinal, .is_timed = !(flags & kEventDisableTiming)});
    result = event.get();
    driver.events[result] = std::move(event);
  });
}

SIM_EXPORT Status cuEventRecord(const Event* event_handle, Stream* stream_handle) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    Event& event = driver.event(event_handle);
    Stream& stream = driver.stream(stream_handle);
    require(event.device == stream.device, Status::InvalidHandle,
            "the event and the stream belong to different contexts");
    event.time = std::make_shared<Event::Time>();
    driver.enqueue(stream, [time = event.time] { *time = Event::Time::clock::now(); });
    event.mark = stream.end();
    event.refusals = 0;
  });
}

SIM_EXPORT Status cuEventQuery(const Event* handle) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    Event& event = driver.event(handle);
    require(event.mark.poll(event.refusals), Status::NotReady);
  });
}

SIM_EXPORT Status cuEventSynchronize(const Event* handle) {
  return enter(__func__, Needs::Context,
               [&](Driver& driver) { driver.event(handle).mark.reach(); });
}

SIM_EXPORT Status cuEventElapsedTime_v2(float* milliseconds, const Event* start_handle,
                                        const Event* end_handle) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    const Event& start = driver.event(start_handle);
    const Event& end = driver.event(end_handle);
    require(start.is_timed && end.is_timed, Status::InvalidHandle, "an event has timing disabled");
    require(start.time && end.time, Status::InvalidHandle, "an event was never recorded");
    require(start.device == end.device, Status::InvalidHandle, "the events' contexts differ");
    require(start.mark.is_reached() && end.mark.is_reached(), Status::NotReady);
    output(milliseconds) =
        std::chrono::duration<float, std::milli>(*end.time - *start.time).count();
  });
}

// Destructors call this from any thread, and the event knows its context.
SIM_EXPORT Status cuEventDestroy_v2(const Event* handle) {
  return enter(__func__, Needs::Initialization,
               [&](Driver& driver) { driver.events.erase(&driver.event(handle)); });
}

}  // namespace sim
