#include "driver/settings.h"

#include <cstdlib>
#include <string_view>

#include "text.h"

namespace sim {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

template <class T>
T parse_number(const char* name, std::string_view digits) {
  const std::optional<T> value = to_number<T>(digits);
  if (!value) {
    throw Error(Status::InvalidValue, text(name, ": '", digits, "' is not a number in range"));
  }
  return *value;
}

template <class T>
T number_or(const char* name, T fallback) {
  return variable(name).empty() ? fallback : parse_number<T>(name, variable(name));
}

PlannedFailure read_failure() {
  const char* name = "EXT_SIM_FAIL";
  const std::string_view value = variable(name);
  if (value.empty()) {
    return {"", 0, Status::Success};
  }
  const size_t first_colon = value.find(':');
  const size_t last_colon = value.rfind(':');
  require(first_colon != last_colon, Status::InvalidValue,
          "EXT_SIM_FAIL must be <entry point>:<nth call>:<error code>");
  const std::string_view call = value.substr(first_colon + 1, last_colon - first_colon - 1);
  return {std::string(value.substr(0, first_colon)), parse_number<uint64_t>(name, call),
          static_cast<Status>(parse_number<uint16_t>(name, value.substr(last_colon + 1)))};
}

}  // namespace

// CUDA 13.x reads PTX 9.x, and so on down, except that CUDA 12.6 brought no new version.
int Settings::ptx_version() const {
  const int major = driver_version / 1000;
  const int minor = driver_version % 1000 / 10;
  return (major - 4) * 10 + (major == 12 && minor >= 6 ? minor - 1 : minor);
}

Settings read_settings() {
  const bool is_dry = number_or<uint8_t>("EXT_SIM_DRY", 0) != 0;
  return {
      .is_dry = is_dry,
      .finds_races = !is_dry && number_or<uint8_t>("EXT_SIM_RACES", 1) != 0,
      .devices = number_or<uint8_t>("EXT_SIM_DEVICES", 1),
      .memory_bytes = number_or<uint64_t>("EXT_SIM_MEMORY", uint64_t{is_dry ? 80U : 4U} << 30),
      .driver_version = number_or<uint16_t>("EXT_SIM_DRIVER_VERSION", 13020),
      // No NVRTC knows 9.9, so a client has to fall back to the PTX of an older architecture.
      .capability = number_or<uint16_t>("EXT_SIM_CAPABILITY", 99),
      .failure = read_failure(),
  };
}

}  // namespace sim
