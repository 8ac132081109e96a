#include "engine/schedule/trace.h"

#include <c10/util/StringUtil.h>

#include <algorithm>

#include "engine/graph/call.h"
#include "targets/support/forks.h"

namespace ext::engine {
namespace {

constinit Profiler profiler{[] { return false; }, nullptr};
std::atomic<int> open_traces = 0;

ForkSafeMutex log_mutex(LockRank::Leaf);

// Never destroyed: other threads may outlive static destructors.
auto& windows = *new std::vector<WindowReport>;

// "aten::add.Tensor" gives "add".
std::string plain(std::string_view name) {
  name.remove_prefix(name.starts_with("aten::") ? 6 : 0);
  return std::string(name.substr(0, name.find('.')));
}

std::string reason_for(Ending ending) {
  switch (ending) {
    case Ending::Needed:
      return plain(Call::name()) + " needed the results";
    case Ending::Full:
      return "the window was full";
    case Ending::EnoughWork:
      return "enough work was waiting";
    case Ending::OtherStream:
      return "work arrived for another stream";
    case Ending::OtherMode:
      return "set_flush_denormal changed";
    case Ending::FusionOff:
      return "fusion is off";
    default:
      return plain(Call::name()) + " uses memory that is shared with other code";
  }
}

KernelReport report_on(std::span<const Node> nodes) {
  KernelReport report{
      std::string(nodes.size() > 1 ? "rows" : name_of(nodes[0].kernel.kind)), {}, 0};
  std::vector<Origin> origins;
  for (const Node& node : nodes) {
    origins.insert(origins.end(), node.origins.begin(), node.origins.end());
    report.elements = std::max(report.elements, node.kernel.numel);
  }
  std::ranges::sort(origins, {}, &Origin::call);
  origins.erase(std::ranges::unique(origins, {}, &Origin::call).begin(), origins.end());
  for (const Origin& origin : origins) {
    report.operators.push_back(plain(origin.name));
  }
  return report;
}

}  // namespace

size_t start_trace() {
  const std::scoped_lock lock(log_mutex);
  ++open_traces;
  return windows.size();
}

std::vector<WindowReport> stop_trace(size_t start) {
  const std::scoped_lock lock(log_mutex);
  std::vector<WindowReport> found(windows.begin() + start, windows.end());
  std::erase_if(found, [](const WindowReport& window) { return window.kernels.empty(); });
  if (--open_traces == 0) {
    windows.clear();
  }
  return found;
}

void trace_flush(Ending ending) {
  if (open_traces > 0) {
    const std::scoped_lock lock(log_mutex);
    windows.push_back({reason_for(ending), {}});
  }
}

void trace_kernel(std::span<const Node> nodes, c10::function_ref<void()> run) {
  if (profiler.is_listening()) {
    const KernelReport report = report_on(nodes);
    profiler.record(c10::str("ext::", report.kind, "(", c10::Join(", ", report.operators), ")"),
                    run);
  } else {
    run();
  }
  if (open_traces > 0) {
    const std::scoped_lock lock(log_mutex);
    if (windows.empty()) {
      windows.push_back({reason_for(Ending::Needed), {}});
    }
    windows.back().kernels.push_back(report_on(nodes));
  }
}

void set_profiler(Profiler listener) { profiler = listener; }

}  // namespace ext::engine
