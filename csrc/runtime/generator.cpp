#include "runtime/generator.h"

#include <ATen/EmptyTensor.h>

#include <cstring>

#include "runtime/streams.h"
#include "targets/support/forks.h"

namespace ext::runtime {
namespace {

class Generator final : public c10::GeneratorImpl {
 public:
  explicit Generator(c10::Device device)
      : GeneratorImpl(device, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)) {}

  void set_current_seed(uint64_t seed) override { state_ = {seed, 0}; }
  uint64_t current_seed() const override { return state_.seed; }
  void set_offset(uint64_t offset) override { state_.offset = offset; }
  uint64_t get_offset() const override { return state_.offset; }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return state_.seed;
  }

  // Users store this: 16 bytes, the seed and then the offset, both little-endian.
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    at::TensorBase bytes = at::detail::empty_cpu({sizeof(Draw)}, at::kByte);
    std::memcpy(bytes.mutable_data_ptr(), &state_, sizeof(Draw));
    return bytes.getIntrusivePtr();
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof(Draw), "An ext generator's state has ", sizeof(Draw),
                " bytes, but this one has ", bytes.numel());
    std::memcpy(&state_, bytes.data(), sizeof(Draw));
  }

 private:
  Generator* clone_impl() const override {
    auto* copy = new Generator(device());
    copy->state_ = state_;
    return copy;
  }

  Draw state_{c10::default_rng_seed_val, 0};
};

// One for every device there could be, since counting the devices would start the GPU.
std::vector<at::Generator>& default_generators() {
  static auto* const generators = [] {
    auto* all = new std::vector<at::Generator>;
    for (int index = 0; index < Target::kMaxDevices; ++index) {
      all->emplace_back(at::make_generator<Generator>(to_c10(index))).seed();
      // A DataLoader's forked workers seed them.
      hold_across_fork(all->back().mutex(), LockRank::Leaf);
    }
    return all;
  }();
  return *generators;
}

// Now, since a fork in the middle of their making would leave the child waiting for it.
[[maybe_unused]] const auto& made_at_load = default_generators();

}  // namespace

at::Generator create_generator(int device) {
  return at::make_generator<Generator>(to_c10(resolve_device(device)));
}

const at::Generator& default_generator(int device) {
  return default_generators()[resolve_device(device)];
}

void seed_default_generators(uint64_t seed) {
  for (at::Generator& generator : default_generators()) {
    const std::scoped_lock lock(generator.mutex());
    generator.set_current_seed(seed);
  }
}

Draw advance_generator(const std::optional<at::Generator>& generator, int device, uint64_t count) {
  at::Generator source = generator && generator->defined() ? *generator : default_generator(device);
  TORCH_CHECK(source.device().type() == kDeviceType,
              "Expected a 'ext' device type for generator but found '", source.device().type(),
              "'");
  const std::scoped_lock lock(source.mutex());
  const Draw draw{source.current_seed(), source.get_offset()};
  source.set_offset(draw.offset + count);
  return draw;
}

}  // namespace ext::runtime
