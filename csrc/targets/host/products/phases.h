// Wide images as convolutions of the narrow ones.
//
// A phase is the wide pixels that lie whole strides apart. They all meet the same taps, so they are
// a convolution with a stride of 1 whose taps run backwards.
#pragma once

#include <vector>

#include "targets/ir/kernel.h"

namespace ext::host {

struct Phase {
  Convolution::Axes axes;     // with the narrow images on their wide side
  std::vector<int64_t> taps;  // in a plane of the weight
  Access results;             // in the wide images; it has no buffer or dtype yet
};

// Without those that have no pixel. One that meets no tap is zero. Near the edges a phase's taps
// read zeros that are no terms; with `is_exact`, phases are cut up further so that none does.
std::vector<Phase> phases_of(const Convolution& convolution, bool is_exact);

}  // namespace ext::host
