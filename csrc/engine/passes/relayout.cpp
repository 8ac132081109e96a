#include "engine/passes/relayout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace ext::engine {
namespace {

// A view of an array, as moves among the coordinates of the iteration that wrote it.
class Walk {
 public:
  Walk(Sizes shape, const Layout& written)
      : shape_(std::move(shape)), strides_(written.strides_in(shape_)) {}

  // False if a step would carry from one coordinate into the next, or leave the array.
  bool follow(int64_t offset, const Layout& read) {
    if (offset < 0 || !coordinates_of(offset, start_) ||
        !std::ranges::all_of(read.dims(), [&](Dim dim) { return add(dim); })) {
      return false;
    }
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      Reach reach{start_[axis], start_[axis]};
      for (const auto& [size, step] : moves_) {
        (step[axis] < 0 ? reach.lowest : reach.highest) += (size - 1) * step[axis];
      }
      if (reach.lowest < 0 || reach.highest >= shape_[axis]) {
        return false;
      }
    }
    return true;
  }

  void apply_to(Access& access) const {
    const Sizes strides = std::exchange(access.layout, {}).strides_in(shape_);
    const auto distance = [&](const Sizes& step) {
      return std::inner_product(step.begin(), step.end(), strides.begin(), int64_t{0});
    };
    access.offset += distance(start_);
    for (const auto& [size, step] : moves_) {
      access.layout.push({size, distance(step)});
    }
  }

 private:
  struct Move {
    int64_t size;
    Sizes step;
  };

  // Strides grow outwards, as a map iterates in its result's order. If not, this may just fail.
  bool coordinates_of(int64_t offset, Sizes& coordinates) const {
    coordinates.assign(shape_.size(), 0);
    for (size_t axis = shape_.size(); axis-- > 0;) {
      coordinates[axis] = offset / strides_[axis];
      offset %= strides_[axis];
    }
    return offset == 0;
  }

  bool add(Dim dim) {
    Sizes step;
    if (!coordinates_of(dim.stride, step)) {
      return false;
    }
    // A layout merges dimensions that the iteration keeps apart.
    const auto* moving = std::ranges::find_if(step, [](int64_t by) { return by != 0; });
    if (moving != step.end()) {
      const int64_t extent = shape_[moving - step.begin()];
      const int64_t lap = extent / std::abs(*moving);
      if (lap > 1 && extent % *moving == 0 && dim.size > lap && dim.size % lap == 0) {
        moves_.push_back({lap, std::move(step)});
        return add({dim.size / lap, dim.stride * lap});
      }
    }
    moves_.push_back({dim.size, std::move(step)});
    return true;
  }

  Sizes shape_;
  Sizes strides_;
  Sizes start_;
  c10::SmallVector<Move, 4> moves_;
};

}  // namespace

std::optional<Node> seen_through(const Node& map, const Access& written, const Access& read) {
  Walk walk(map.shape().sizes(), written.layout);
  if (read.dtype != written.dtype || !walk.follow(read.offset - written.offset, read.layout)) {
    return std::nullopt;
  }
  Node seen = map;
  seen.kernel.numel = read.layout.numel();
  for (Access& access : seen.kernel.body.accesses) {
    walk.apply_to(access);
  }
  return seen;
}

}  // namespace ext::engine
