#include "targets/host/jit/chain.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <unordered_map>

#include "targets/host/jit/assembler.h"
#include "targets/ir/cache.h"

namespace ext::host {
namespace {

using Kind = ChainInput::Kind;
using Place = Assembler::Place;

// Several vectors go through each step together, so that their latencies overlap.
constexpr int kMostVectors = 4;
// Slots for an operand from memory, and for a mask.
constexpr int kTemporaries = 2;

// For XOR and AND: each lane's sign bit, and all its other bits.
template <class Lane>
struct SignMasks {
  alignas(64) std::array<Lane, kBlock> sign;
  alignas(64) std::array<Lane, kBlock> magnitude;

  constexpr SignMasks() : sign(), magnitude() {
    sign.fill(~(~Lane{0} >> 1));
    magnitude.fill(~Lane{0} >> 1);
  }
};
constexpr SignMasks<uint32_t> kFloatMasks;
constexpr SignMasks<uint64_t> kDoubleMasks;

int register_bytes() {
  static const std::string_view name = tile_kernels().instruction_set;
  static const int bytes = name == "avx512" ? 64 : name == "avx2" ? 32 : 0;
  return bytes;
}

// A slot is the registers that hold one value. No step's slot is also one of its inputs'.
struct Slots {
  std::unordered_map<ValueId, int> of_value;
  int count = kTemporaries;

  explicit Slots(std::span<const ChainStep> steps) {
    std::unordered_map<ValueId, const ChainStep*> last_reader;
    for (const ChainStep& step : steps) {
      last_reader[step.value] = &step;
      for (const ChainInput input : step.inputs) {
        if (input.kind == Kind::Member) {
          last_reader[input.value] = &step;
        }
      }
    }
    c10::SmallVector<int, 16> spare;
    for (const ChainStep& step : steps) {
      of_value[step.value] = spare.empty() ? count++ : spare.pop_back_val();
      std::erase_if(last_reader, [&](const auto& entry) {
        if (entry.second == &step) {
          spare.push_back(of_value[entry.first]);
        }
        return entry.second == &step;
      });
    }
  }
};

// The arguments of Chain::run's call arrive in rdi, rsi, rdx, rcx, r8 and r9. From then on, rsi is
// the element.
class Writer {
 public:
  Writer(const Slots& slots, DType dtype, int vectors)
      : slots_(slots),
        is_double_(dtype == DType::Float64),
        lanes_(bytes_ / size_of(dtype)),
        vectors_(vectors),
        assembler_(bytes_) {}

  std::string write(std::span<const ChainStep> steps) {
    assembler_.emit({0x53, 0x49, 0x89, 0xF2});        // push rbx; mov r10, rsi
    assembler_.emit({0x49, 0x89, 0xCB, 0x31, 0xF6});  // mov r11, rcx; xor esi, esi
    const size_t each_block = assembler_.code().size();
    prefetch_for_a_block();
    const size_t each_turn = assembler_.code().size();
    for (const ChainStep& step : steps) {
      const Vectors result = in_slot(slots_.of_value.at(step.value));
      compute(step, result);
      if (step.other_uses > 0) {
        const bool is_half = step.dtype == DType::Float16;
        const Vectors memory = find({Kind::Tile, step.value}, is_half);
        each([&](int i) {
          assembler_.vector(packed(0x11), result[i].vector, 0, memory[i],
                            is_half ? bytes_ / 2 : bytes_);
        });
      }
    }
    assembler_.emit({0x48, 0x83, 0xC6, lanes_ * vectors_});  // add rsi
    assembler_.emit({0x40, 0xF6, 0xC6, kBlock - 1});         // test sil
    assembler_.jump_unless_equal(each_turn);
    assembler_.emit({0x4C, 0x39, 0xD6});  // cmp rsi, r10
    assembler_.jump_unless_equal(each_block);
    assembler_.emit({0x5B, 0xC5, 0xF8, 0x77, 0xC3});  // pop rbx; vzeroupper; ret
    return assembler_.code();
  }

 private:
  using Vectors = std::array<Place, kMostVectors>;

  // As Prefetcher::next_block. The pieces go from rdx to r11, r9 bytes of them at a time.
  void prefetch_for_a_block() {
    static_assert(sizeof(TilePiece) == 8 && offsetof(TilePiece, offset) == 4 &&
                  TilePiece::kBytes == 256);
    Assembler piece(bytes_);
    piece.emit({0x8B, 0x02, 0x8B, 0x5A, 0x04});  // mov eax, [rdx]; mov ebx, [rdx + 4]
    piece.emit({0x49, 0x03, 0x1C, 0xC0});        // add rbx, [r8 + rax * 8]
    for (const int offset : {0, 64, 128, 192}) {
      piece.emit({0x0F, 0x18, 0x8B, offset, 0, 0, 0});  // prefetcht0 [rbx + offset]
    }
    piece.emit({0x48, 0x83, 0xC2, 0x08, 0x48, 0x39, 0xCA});  // add rdx, 8; cmp rdx, rcx
    piece.jump_unless_equal(0);

    assembler_.emit({0x4A, 0x8D, 0x0C, 0x0A});                    // lea rcx, [rdx + r9]
    assembler_.emit({0x4C, 0x39, 0xD9, 0x49, 0x0F, 0x47, 0xCB});  // cmp rcx, r11; cmova rcx, r11
    assembler_.emit(
        {0x48, 0x39, 0xCA, 0x74, static_cast<int>(piece.code().size())});  // cmp rdx, rcx; je
    assembler_.append(piece);
  }

  void compute(const ChainStep& step, const Vectors& result) {
    auto [a, b, c] = step.inputs;
    switch (step.op) {
      case Op::Cast:
        return step.dtype == DType::Float16 ? narrow(result, a) : widen(result, a);
      case Op::Sqrt:
        return apply(packed(0x51), result, {}, find(a));
      case Op::Neg:
      case Op::Abs:
        return mask_sign(step.op, result, a);
      case Op::Minimum:
      case Op::Maximum:
        return choose(step.op, result, a, b);
      case Op::MulAdd: {
        apply(packed(0x10), result, {}, find(c));
        const Vectors factor = in_registers(a.kind == Kind::Member ? a : b);
        return apply({2, 0xB8, true, is_double_}, result, factor,
                     find(a.kind == Kind::Member ? b : a));
      }
      default: {
        if ((step.op == Op::Add || step.op == Op::Mul) && a.kind != Kind::Member) {
          std::swap(a, b);
        }
        const Vectors left = in_registers(a);
        const uint8_t byte = step.op == Op::Add   ? 0x58
                             : step.op == Op::Mul ? 0x59
                             : step.op == Op::Sub ? 0x5C
                                                  : 0x5E;
        return apply(packed(byte), result, left, find(b));
      }
    }
  }

  void widen(const Vectors& result, ChainInput half) {
    apply({2, 0x13, true, false}, result, {}, find(half, /*is_half=*/true));
  }

  void narrow(const Vectors& result, ChainInput input) {
    const Vectors wide = in_registers(input);
    each([&](int i) {
      assembler_.vector({3, 0x1D, true, false}, wide[i].vector, 0, result[i], bytes_);
      assembler_.emit({0});  // to nearest
    });
  }

  void mask_sign(Op op, const Vectors& result, ChainInput input) {
    const Vectors value = in_registers(input);
    const auto mask_in = [&](const auto& masks) -> const void* {
      return op == Op::Neg ? masks.sign.data() : masks.magnitude.data();
    };
    assembler_.load_address(is_double_ ? mask_in(kDoubleMasks) : mask_in(kFloatMasks));
    apply(packed(op == Op::Neg ? 0x57 : 0x54), result, value, {});
  }

  // The processor's minimum and maximum give their second operand on a tie or any NaN. That leaves
  // only a NaN in `b` to put in.
  void choose(Op op, const Vectors& result, ChainInput a, ChainInput b) {
    constexpr int kUnordered = 3;
    const Vectors other = in_registers(b);
    apply(packed(op == Op::Minimum ? 0x5D : 0x5F), result, other, find(a));
    each([&](int i) {
      const int is_nan = bytes_ == 64 ? 1 : in_slot(1)[i].vector;  // k1, or a vector
      assembler_.vector(packed(0xC2), is_nan, other[i].vector, other[i], bytes_);
      assembler_.emit({kUnordered});
      if (bytes_ == 64) {
        assembler_.vector(packed(0x10), result[i].vector, 0, other[i], bytes_, /*under_k1=*/true);
      } else {
        assembler_.vector({3, static_cast<uint8_t>(is_double_ ? 0x4B : 0x4A), true, false},
                          result[i].vector, result[i].vector, other[i], bytes_);
        assembler_.emit({is_nan << 4});
      }
    });
  }

  // An instruction of map 0F, in its form for the chain's dtype.
  Assembler::Opcode packed(uint8_t byte) const { return {1, byte, is_double_, is_double_}; }

  void apply(Assembler::Opcode opcode, const Vectors& result, const Vectors& second,
             const Vectors& third) {
    each([&](int i) {
      assembler_.vector(opcode, result[i].vector, std::max(second[i].vector, 0), third[i], bytes_);
    });
  }

  Vectors in_slot(int slot) const {
    Vectors vectors;
    each([&](int i) { vectors[i].vector = slot * vectors_ + i; });
    return vectors;
  }

  // Places in memory hold until the next call.
  Vectors find(ChainInput input, bool is_half = false) {
    if (input.kind == Kind::Member) {
      return in_slot(slots_.of_value.at(input.value));
    }
    const auto operand = static_cast<int32_t>(input.value * sizeof(Operand));
    assembler_.load_pointer(operand + static_cast<int32_t>(offsetof(Operand, data)));
    if (input.kind == Kind::Either) {
      assembler_.index_unless(operand + static_cast<int32_t>(offsetof(Operand, is_uniform)));
    }
    const auto index = input.kind == Kind::Tile     ? Assembler::kRsi
                       : input.kind == Kind::Either ? Assembler::kRcx
                                                    : Assembler::kRsp;
    const int size = is_half ? 2 : bytes_ / lanes_;
    Vectors vectors;
    each([&](int i) { vectors[i] = {-1, index, size, i * lanes_ * size}; });
    return vectors;
  }

  Vectors in_registers(ChainInput input) {
    if (input.kind == Kind::Member) {
      return find(input);
    }
    apply(packed(0x10), in_slot(0), {}, find(input));
    return in_slot(0);
  }

  template <class Visit>
  void each(Visit visit) const {
    for (int i = 0; i < vectors_; ++i) {
      visit(i);
    }
  }

  const Slots& slots_;
  const int bytes_ = register_bytes();
  const bool is_double_;
  const int lanes_;
  const int vectors_;
  Assembler assembler_;
};

std::shared_ptr<const Chain> assemble(std::span<const ChainStep> steps, DType dtype) {
  const Slots slots(steps);
  const int registers = register_bytes() == 64 ? 32 : 16;
  const auto vectors = std::bit_floor<unsigned>(std::min(kMostVectors, registers / slots.count));
  if (vectors == 0) {
    return nullptr;
  }
  const std::string code = Writer(slots, dtype, vectors).write(steps);
  void* memory =
      mmap(nullptr, code.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    return nullptr;
  }
  auto chain = std::make_shared<const Chain>(memory, code.size());
  std::memcpy(memory, code.data(), code.size());
  return mprotect(memory, code.size(), PROT_READ | PROT_EXEC) == 0 ? chain : nullptr;
}

}  // namespace

bool can_be_in_chain(Op op) {
  constexpr Op kOps[] = {Op::Add, Op::Sub, Op::Mul,  Op::Div,     Op::MulAdd,
                         Op::Neg, Op::Abs, Op::Sqrt, Op::Minimum, Op::Maximum};
  return std::ranges::count(kOps, op) > 0;
}

std::shared_ptr<const Chain> Chain::of(std::span<const ChainStep> steps, DType dtype) {
  if (register_bytes() == 0) {
    return nullptr;
  }
  // One for each thread, so that no lock is needed.
  thread_local Cache<std::shared_ptr<const Chain>> chains(1024);
  Key key;
  key.add_bytes(steps.data(), steps.size());
  key.add_words(dtype);
  return chains.find_or_make(key, [&] { return assemble(steps, dtype); });
}

Chain::~Chain() { munmap(code_, bytes_); }

}  // namespace ext::host
