#include "isa/special_registers.h"

#include <numeric>
#include <utility>

namespace sim::isa {
namespace {

template <int axis>
void thread_index(const Position& position, Lanes& values) {
  Dim3 thread = position.first_thread;
  for (uint64_t& value : values) {
    value = thread[axis];
    for (int carry = 0; carry < 3 && ++thread[carry] == position.block_size[carry]; ++carry) {
      thread[carry] = 0;
    }
  }
}

template <Dim3 Position::* field, int axis>
void component(const Position& position, Lanes& values) {
  values.fill((position.*field)[axis]);
}

void lane_index(const Position&, Lanes& values) { std::iota(values.begin(), values.end(), 0); }

void warp_size(const Position&, Lanes& values) { values.fill(kWarpSize); }

constexpr std::pair<std::string_view, SpecialRegister> kSpecialRegisters[] = {
    {"%tid.x", thread_index<0>},
    {"%tid.y", thread_index<1>},
    {"%tid.z", thread_index<2>},
    {"%ntid.x", component<&Position::block_size, 0>},
    {"%ntid.y", component<&Position::block_size, 1>},
    {"%ntid.z", component<&Position::block_size, 2>},
    {"%ctaid.x", component<&Position::block, 0>},
    {"%ctaid.y", component<&Position::block, 1>},
    {"%ctaid.z", component<&Position::block, 2>},
    {"%nctaid.x", component<&Position::grid_size, 0>},
    {"%nctaid.y", component<&Position::grid_size, 1>},
    {"%nctaid.z", component<&Position::grid_size, 2>},
    {"%laneid", lane_index},
    {"WARP_SZ", warp_size},
};

}  // namespace

SpecialRegister special_register_named(std::string_view name) {
  for (const auto& [candidate, fill] : kSpecialRegisters) {
    if (candidate == name) {
      return fill;
    }
  }
  return nullptr;
}

}  // namespace sim::isa
