// What the driver was asked to do between extSimStartTrace and extSimStopTrace.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "machine/launch.h"

namespace sim {

struct LibraryCall {
  const char* name;
  std::vector<const char*> dtypes;  // Of the input, then of the output if it has its own.
  std::vector<int64_t> sizes;       // The batch comes first.
  uint64_t bytes = 0;               // Of its arrays, each counted once.
};

class Trace {
 public:
  void note_call(const char* entry_point) { ++calls_[entry_point]; }
  void note(const Launch& launch);
  void note(const LibraryCall& call);

  std::string json() const;

 private:
  std::map<std::string, uint64_t> calls_;
  std::vector<std::string> launches_;
  std::vector<std::string> library_calls_;
};

}  // namespace sim
