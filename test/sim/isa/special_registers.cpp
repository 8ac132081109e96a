#include "isa/special_registers.h"

#include <utility>

namespace sim::isa {
namespace {

template <int axis>
uint32_t thread_index(const Position& position) {
  return coordinates(position.thread, position.block_size)[axis];
}

template <Dim3 Position::* field, int axis>
uint32_t component(const Position& position) {
  return (position.*field)[axis];
}

uint32_t lane(const Position& position) { return position.thread % kWarpSize; }

uint32_t lower_lanes(const Position& position) { return lane_bit(lane(position)) - 1; }

uint32_t warp_size(const Position&) { return kWarpSize; }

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
    {"%laneid", lane},
    {"%lanemask_lt", lower_lanes},
    {"WARP_SZ", warp_size},
};

}  // namespace

SpecialRegister special_register_named(std::string_view name) {
  for (const auto& [candidate, read] : kSpecialRegisters) {
    if (candidate == name) {
      return read;
    }
  }
  return nullptr;
}

}  // namespace sim::isa
