#include "driver/trace.h"

#include <functional>

#include "text.h"

namespace sim {
namespace {

// No name or report of ours needs an escape.
std::string in_quotes(std::string_view word) { return text("\"", word, "\""); }

std::string joined(const auto& items, auto spell) {
  std::string out;
  for (const auto& item : items) {
    out += text(out.empty() ? "" : ",", spell(item));
  }
  return out;
}

std::string list(const auto& items) { return text("[", joined(items, std::identity()), "]"); }

}  // namespace

void Trace::note(const Launch& launch) {
  const auto& [counters, steps, stop] = launch.profile;
  Traffic stores = counters.global_stores;
  stores.add(counters.global_atomics);
  const uint64_t blocks = volume(launch.grid_size);
  launches_.push_back(text(
      R"({"name":)", in_quotes(launch.kernel.name), R"(,"blocks":)", blocks, R"(,"threads":)",
      blocks * volume(launch.block_size), R"(,"steps":)", steps, R"(,"load_sectors":)",
      counters.global_loads.sectors, R"(,"store_sectors":)", stores.sectors, R"(,"asked_bytes":)",
      counters.global_loads.bytes + stores.bytes, R"(,"stop":)", in_quotes(stop), "}"));
}

void Trace::note(const LibraryCall& call) {
  library_calls_.push_back(text(R"({"name":)", in_quotes(call.name), R"(,"dtypes":[)",
                                joined(call.dtypes, in_quotes), R"(],"sizes":)", list(call.sizes),
                                R"(,"bytes":)", call.bytes, "}"));
}

std::string Trace::json() const {
  const auto member = [](const auto& call) {
    return text(in_quotes(call.first), ":", call.second);
  };
  return text(R"({"launches":)", list(launches_), R"(,"library_calls":)", list(library_calls_),
              R"(,"driver_calls":{)", joined(calls_, member), "}}");
}

}  // namespace sim
