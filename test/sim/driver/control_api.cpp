// What tests can ask of the simulator beyond the driver API.
#include <string_view>

#include "driver/driver.h"
#include "text.h"

namespace sim {
namespace {

uint64_t counter_named(const Counters& counters, std::string_view name) {
  const std::pair<std::string_view, uint64_t> values[] = {
      {"launches", counters.launches},
      {"blocks", counters.blocks},
      {"global_load_requests", counters.global_loads.requests},
      {"global_load_sectors", counters.global_loads.sectors},
      {"global_load_bytes", counters.global_loads.bytes},
      {"global_store_requests", counters.global_stores.requests},
      {"global_store_sectors", counters.global_stores.sectors},
      {"global_store_bytes", counters.global_stores.bytes},
  };
  for (const auto& [candidate, value] : values) {
    if (candidate == name) {
      return value;
    }
  }
  throw Error(Status::NotFound, text("unknown counter '", name, "'"));
}

}  // namespace

SIM_EXPORT void extSimFailNext(const char* entry_point, int error) {
  enter(__func__, Needs::Nothing, [&](Driver& driver) {
    driver.planned_failures.push_back({entry_point, 1, static_cast<Status>(error)});
  });
}

// An unknown name gives a count that no test expects.
SIM_EXPORT uint64_t extSimCounter(const char* name) {
  uint64_t count = kPoisonWord;
  enter(__func__, Needs::Nothing,
        [&](Driver& driver) { count = counter_named(driver.counters, name); });
  return count;
}

SIM_EXPORT void extSimStartTrace() {
  enter(__func__, Needs::Nothing, [](Driver& driver) { driver.trace.emplace(); });
}

// JSON, which lasts until this thread's next call. Empty if no trace was started.
SIM_EXPORT const char* extSimStopTrace() {
  thread_local std::string json;
  enter(__func__, Needs::Nothing, [](Driver& driver) {
    json = driver.trace ? driver.trace->json() : "";
    driver.trace.reset();
  });
  return json.c_str();
}

SIM_EXPORT void extSimResetCounters() {
  enter(__func__, Needs::Nothing, [](Driver& driver) { driver.counters = {}; });
}

}  // namespace sim
