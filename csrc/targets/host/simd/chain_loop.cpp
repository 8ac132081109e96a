// Runs a chain over a tile, a few packs at a time.
#include "targets/host/chain.h"
#include "targets/host/simd/pack.h"

namespace ext::host::EXT_ISA {
namespace {

constexpr int kPacks = 4;

// Steps through the part of a value that the accumulator stands for.
template <class T>
class Cursor {
 public:
  EXT_INLINE Cursor(const Operand& operand, int64_t first, int64_t lanes) {
    int64_t moves = static_cast<int64_t>(operand.is_uniform) - 1;
    asm("" : "+r"(moves));  // or the compiler branches, and works out every offset in advance
    data_ = reinterpret_cast<T*>(const_cast<std::byte*>(operand.data)) + (first & moves);
    step_ = lanes & moves;
  }

  EXT_INLINE T* next() {
    asm("" : "+r"(data_));
    T* pack = data_;
    data_ += step_;
    return pack;
  }

 private:
  T* data_;
  int64_t step_;
};

#ifdef __AVX2__
#ifdef __AVX512F__
using Halves = __m256i_u;
#else
using Halves = __m128i_u;
#endif

EXT_INLINE Halves narrowed(Pack<float>::Register x) {
  return EXT_INTRINSIC(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT);
}

EXT_INLINE Pack<float> convert(ChainStep step, Pack<float> x, uint16_t* memory) {
  auto* halves = reinterpret_cast<Halves*>(memory);
  if (step == ChainStep::SaveHalf) {
#pragma GCC unroll 4
    for (int i = 0; i < EXT_PACK_REGISTERS; ++i) {
      halves[i] = narrowed(x.part[i]);
    }
    return x;
  }
  EXT_EACH_REGISTER(Pack<float>, EXT_INTRINSIC(cvtph_ps)(
                                     step == ChainStep::Widen ? halves[i] : narrowed(x.part[i])));
}
#endif

template <class T>
EXT_INLINE Pack<T> convert(ChainStep, Pack<T>, uint16_t*) {
  __builtin_unreachable();
}

#define EXT_EACH_PACK(...)                                            \
  _Pragma("GCC unroll 4") for (int pack = 0; pack < kCount; ++pack) { \
    [[maybe_unused]] Pack<T>& x = accumulator[pack];                  \
    __VA_ARGS__;                                                      \
  }                                                                   \
  break

template <class T, int kCount>
EXT_INLINE void run_links(const Link* link, const Link* end, const Operand* values, int first,
                          Prefetcher& ahead) {
  constexpr int kLanes = Pack<T>::kLanes;
  int pieces = (ahead.pieces_per_block() * kCount * kLanes + kBlock - 1) / kBlock;
  Pack<T> accumulator[kCount];
#pragma GCC unroll 4
  for (Pack<T>& x : accumulator) {
    x = 0;
  }
  for (; link != end; ++link) {
    if (pieces-- > 0) {
      ahead.next_piece();
    }
    Cursor<T> one(values[link->a], first, kLanes);
    switch (link->step) {
#define EXT_CASE(Name, ...)                                                                      \
  case ChainStep::Name: {                                                                        \
    [[maybe_unused]] Cursor<T> two(values[link->b], first, kLanes);                       \
    EXT_EACH_PACK([[maybe_unused]] const auto a = Pack<T>::load(one.next());                   \
                  [[maybe_unused]] const auto b = Pack<T>::load(two.next()); x = __VA_ARGS__); \
  }
      EXT_CHAIN_STEPS(EXT_CASE)
#undef EXT_CASE
#define EXT_CASE(Name)                                               \
  case ChainStep::Name: {                                            \
    Cursor<uint16_t> halves(values[link->a], first, kLanes);  \
    EXT_EACH_PACK(x = convert(ChainStep::Name, x, halves.next())); \
  }
      EXT_CASE(Widen)
      EXT_CASE(Round)
      EXT_CASE(SaveHalf)
#undef EXT_CASE
      case ChainStep::Save:
        EXT_EACH_PACK(x.store(one.next()));
      default:
        __builtin_unreachable();
    }
  }
  for (; pieces > 0; --pieces) {
    ahead.next_piece();
  }
}

template <class T>
void chain_loop(const Link* first, const Link* end, const Operand* values, int blocks,
                const Prefetcher& share) {
  constexpr int kWhole = kPacks * Pack<T>::kLanes;
  Prefetcher ahead = share;
  int done = 0;
  for (; done + kWhole <= blocks * kBlock; done += kWhole) {
    run_links<T, kPacks>(first, end, values, done, ahead);
  }
  if constexpr (kWhole > kBlock) {
    for (; done < blocks * kBlock; done += kBlock) {
      run_links<T, kBlock / Pack<T>::kLanes>(first, end, values, done, ahead);
    }
  }
}

}  // namespace

const ChainLoops kChainLoops{chain_loop<float>, chain_loop<double>, EXT_REGISTER_BYTES > 16};

}  // namespace ext::host::EXT_ISA
