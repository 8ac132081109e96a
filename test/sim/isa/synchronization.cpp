// Instructions that involve other threads: barriers, shuffles, votes and the trap.
#include "isa/decoder.h"
#include "isa/lanewise.h"
#include "isa/opcodes.h"
#include "machine/block.h"

namespace sim::isa {
namespace {

using ptx::kB32;

// The last operand of a collective names the lanes that take part.
void emit_collective(Decoder& decoder, Handler handler, std::initializer_list<Slot> slots,
                     size_t members_operand) {
  decoder.check(decoder.take("sync"), "needs .sync");
  const Slot members = decoder.source(members_operand, kB32);
  Instruction& instruction = decoder.emit(handler, slots);
  instruction.flow = Flow::Collective;
  instruction.members = members;
}

Mask partners(Warp& warp, const Instruction& instruction, Mask active, int lane) {
  return active & warp[instruction.members][lane];
}

void execute_warp_barrier(Warp& warp, const Instruction& instruction, Mask active) {
  while (active != 0) {
    const Mask group = partners(warp, instruction, active, first_lane(active));
    warp.block().ordering.synchronize_lanes(warp.thread(0), group);
    active &= ~group;
  }
}

void execute_cast_votes(Warp& warp, const Instruction& instruction, Mask active) {
  for (const int lane : LanesOf{active}) {
    warp.block().votes_at_next_barrier += from_bits<bool>(warp[instruction.slots[0]][lane]);
  }
}

void execute_read_votes(Warp& warp, const Instruction& instruction, Mask active) {
  for (const int lane : LanesOf{active}) {
    warp[instruction.slots[0]][lane] = warp.block().votes_at_last_barrier;
  }
}

Handler logical_not() {
  return lanewise([](bool a) { return !a; });
}

Handler is_zero() {
  return lanewise([](uint32_t a) { return a == 0; });
}

Handler is_not_zero() {
  return lanewise([](uint32_t a) { return a != 0; });
}

// Every barrier is one of the whole block, whatever its number.
void emit_block_barrier(Decoder& decoder, size_t number_operand) {
  decoder.check(decoder.operand(number_operand).kind == Operand::Kind::Integer,
                "needs a literal barrier number");
  decoder.emit(Flow::Barrier);
}

// "All are true" is counted as "none is false".
void reducing_barrier(Decoder& decoder) {
  const std::string_view reduction = decoder.take_any({"popc", "and", "or"});
  decoder.check(!reduction.empty() && decoder.take(reduction == "popc" ? "u32" : "pred"),
                "unsupported reduction");
  const Slot vote = decoder.source(2, ptx::kPredicate);
  decoder.emit(execute_cast_votes,
               {reduction == "and" ? decoder.compute(logical_not(), {vote}) : vote});
  emit_block_barrier(decoder, 1);
  const Slot result = decoder.destination();
  decoder.emit(execute_read_votes, {result});
  if (reduction != "popc") {
    decoder.emit(reduction == "and" ? is_zero() : is_not_zero(), {result, result});
  }
}

void barrier(Decoder& decoder) {
  if (decoder.take("warp")) {
    emit_collective(decoder, execute_warp_barrier, {}, 0);
    return;
  }
  decoder.take("cta");
  decoder.take("aligned");
  if (decoder.take("red")) {
    reducing_barrier(decoder);
    return;
  }
  decoder.check(decoder.take("sync"), "needs .sync or .red");
  emit_block_barrier(decoder, 0);
}

enum class Shuffle { Up, Down, Butterfly, Index };

template <Shuffle mode>
void execute_shuffle(Warp& warp, const Instruction& instruction, Mask active) {
  const auto [result, in_range, value, selector, bounds] = instruction.slots;
  const Lanes values = warp[value];  // The result may replace them.
  for (const int lane : LanesOf{active}) {
    const int operand = warp[selector][lane] & 31;
    const int segment_mask = warp[bounds][lane] >> 8 & 31;
    const int segment_start = lane & segment_mask;
    const int limit = segment_start | (warp[bounds][lane] & 31 & ~segment_mask);

    int source = segment_start | (operand & ~segment_mask);
    if constexpr (mode == Shuffle::Up) {
      source = lane - operand;
    } else if constexpr (mode == Shuffle::Down) {
      source = lane + operand;
    } else if constexpr (mode == Shuffle::Butterfly) {
      source = lane ^ operand;
    }
    const bool is_in_range = mode == Shuffle::Up ? source >= limit : source <= limit;
    source = is_in_range ? source : lane;
    const bool takes_part = (partners(warp, instruction, active, lane) & lane_bit(source)) != 0;
    warp[result][lane] = takes_part ? values[source] : kPoisonWord;
    warp[in_range][lane] = is_in_range;
  }
}

Handler take_shuffle_mode(Decoder& decoder) {
  if (decoder.take("up")) {
    return execute_shuffle<Shuffle::Up>;
  }
  if (decoder.take("down")) {
    return execute_shuffle<Shuffle::Down>;
  }
  if (decoder.take("bfly")) {
    return execute_shuffle<Shuffle::Butterfly>;
  }
  decoder.check(decoder.take("idx"), "needs a mode");
  return execute_shuffle<Shuffle::Index>;
}

void shuffle(Decoder& decoder) {
  decoder.check(decoder.take("b32"), "needs .b32");
  const Operand& results = decoder.operand(0);
  const bool is_pair = results.kind == Operand::Kind::Pair;
  const Slot result = decoder.destination(is_pair ? results.items[0] : results);
  const Slot in_range = is_pair ? decoder.destination(results.items[1]) : decoder.temporary();
  emit_collective(
      decoder, take_shuffle_mode(decoder),
      {result, in_range, decoder.source(1, kB32), decoder.source(2, kB32), decoder.source(3, kB32)},
      4);
}

void execute_ballot(Warp& warp, const Instruction& instruction, Mask active) {
  Mask in_favour = 0;
  for (const int lane : LanesOf{active}) {
    in_favour |= from_bits<bool>(warp[instruction.slots[1]][lane]) ? lane_bit(lane) : 0;
  }
  for (const int lane : LanesOf{active}) {
    warp[instruction.slots[0]][lane] = in_favour & partners(warp, instruction, active, lane);
  }
}

void vote(Decoder& decoder) {
  const std::string_view mode = decoder.take_any({"ballot", "all", "any"});
  decoder.check(!mode.empty() && decoder.take(mode == "ballot" ? "b32" : "pred"),
                "unsupported mode");
  const Slot result = decoder.destination();
  const Slot cast = decoder.source(1, ptx::kPredicate);
  emit_collective(decoder, execute_ballot,
                  {result, mode == "all" ? decoder.compute(logical_not(), {cast}) : cast}, 2);
  if (mode != "ballot") {
    decoder.emit(mode == "all" ? is_zero() : is_not_zero(), {result, result});
  }
}

template <class Bits>
void execute_match(Warp& warp, const Instruction& instruction, Mask active) {
  const Lanes values = warp[instruction.slots[1]];  // The result may replace them.
  for (const int lane : LanesOf{active}) {
    Mask equals = 0;
    for (const int other : LanesOf{partners(warp, instruction, active, lane)}) {
      equals |= Bits(values[other]) == Bits(values[lane]) ? lane_bit(other) : 0;
    }
    warp[instruction.slots[0]][lane] = equals;
  }
}

void match(Decoder& decoder) {
  decoder.check(decoder.take("any"), "unsupported mode");
  const bool is_wide = decoder.take("b64");
  decoder.check(is_wide || decoder.take("b32"), "needs .b32 or .b64");
  emit_collective(decoder, is_wide ? execute_match<uint64_t> : execute_match<uint32_t>,
                  {decoder.destination(), decoder.source(1, is_wide ? ptx::kB64 : kB32)}, 2);
}

void execute_active_mask(Warp& warp, const Instruction& instruction, Mask active) {
  for (const int lane : LanesOf{active}) {
    warp[instruction.slots[0]][lane] = active;
  }
}

void active_mask(Decoder& decoder) {
  decoder.check(decoder.take("b32"), "needs .b32");
  decoder.emit(execute_active_mask, {decoder.destination()});
}

void execute_trap(Warp& warp, const Instruction& instruction, Mask active) {
  warp.fault(instruction, first_lane(active), Status::LaunchFailed, "trap");
}

void trap(Decoder& decoder) { decoder.emit(execute_trap, {}); }

constexpr Opcode kOpcodes[] = {
    {"bar", barrier}, {"barrier", barrier},        {"shfl", shuffle},
    {"vote", vote},   {"activemask", active_mask}, {"trap", trap},
    {"match", match},
};

}  // namespace

Opcodes synchronization_opcodes() { return kOpcodes; }

}  // namespace sim::isa
