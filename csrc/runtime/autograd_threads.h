// Autograd counts the devices once, in the process's first backward pass, and starts a thread for
// each. Left alone, that starts our target in a CPU program and forbids backward in its forked
// children, and a device that is loaded after the count has no thread. So ours start on demand.
#pragma once

namespace ext::runtime {

// Whether the caller is autograd's count, and is to be told of no device.
bool hides_devices_from_autograd();
// Call before any of the device's tensors enters a graph.
void ensure_autograd_threads();
// A thread lets go of a backward pass after its caller has gone on, and may need Python for that.
// If Python is ending by then, the process aborts. This returns once they all have let go.
void wait_for_autograd_threads();

}  // namespace ext::runtime
