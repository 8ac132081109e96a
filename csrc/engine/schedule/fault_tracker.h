// Finds who must hear of an error in the data.
#pragma once

#include <deque>
#include <vector>

#include "engine/graph/node.h"

namespace ext::engine {

struct DataError;

// Each check that an operator records gets a word of its own, which its kernel writes if the check
// fails. Until the kernel has run, what it writes is in doubt, and so is all that is computed from
// that. This goes by operators and buffers, so fusion changes nothing.
//
// An error is owed to the thread that called the operator, and to each that reads a spoilt buffer.
// A result stays spoilt. A buffer that was only updated is sound again once the error has been
// raised, as a tensor is on CPU after a failed update.
//
// It belongs to a window's lock.
class FaultTracker {
 public:
  explicit FaultTracker(int device);

  // Pinned. A Raise names one by its constant.
  int64_t* words() const { return words_; }

  // `call` numbers the operator that the node belongs to, from 1.
  void note_node(Node& node, Stream stream, uint64_t call);
  void note_read(Buffer& buffer);
  // Of a write that is no node's.
  static void note_write(Buffer& buffer, bool is_whole);
  // No node that was noted is still pending.
  void note_all_launched() { launched_ = open_.size(); }

  // Then the work must run and be settled before more is noted.
  bool is_crowded() const { return open_.size() >= kWords / 2; }
  // Looks at the words, and forgets the checks whose kernels have ended.
  void settle();
  // Throws the first error that is owed to this thread, and with it stands for the rest.
  void raise_owed();

 private:
  static constexpr size_t kWords = 1 << 14;

  struct Debt {
    uint64_t thread;
    std::shared_ptr<DataError> error;
  };

  DoubtRef& open(DoubtRef first, DoubtRef second = {});
  DoubtRef either(const DoubtRef& a, const DoubtRef& b);
  DoubtRef doubt_about(Buffer& buffer);
  void look_at(Doubt& doubt);

  int64_t* words_;
  size_t checks_ = 0;          // that have had a word; they take them in turn
  std::deque<DoubtRef> open_;  // each after its causes
  size_t launched_ = 0;        // how many at the front are of work that has left the window
  std::vector<Debt> debts_;
};

// A number for the thread on whose behalf this one works. The runtime sets it as the library loads.
inline uint64_t (*calling_thread)() = nullptr;

}  // namespace ext::engine
