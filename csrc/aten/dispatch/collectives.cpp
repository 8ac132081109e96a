// torch.distributed's collectives. The group's backend, Gloo, gets pinned copies of the tensors,
// and its results are copied back.
#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/StreamGuard.h>
#include <torch/library.h>

#include <span>
#include <torch/csrc/distributed/c10d/Work.hpp>

#include "aten/support/arguments.h"
#include "aten/support/fallback.h"
#include "aten/support/work.h"
#include "aten/tensors/copy.h"
#include "runtime/allocator.h"
#include "runtime/streams.h"

namespace ext::aten {
namespace {

// What a collective does with its first argument. It only reads the others.
enum class Access { Read, Write, Update };

// Also inside a list of lists.
c10::IValue map_nested(const c10::IValue& value,
                       c10::function_ref<at::Tensor(const at::Tensor&)> map) {
  if (!value.isList() || value.toList().elementType()->kind() != c10::TypeKind::ListType) {
    return map_tensors(value, map);
  }
  c10::impl::GenericList mapped(value.toList().elementType());
  for (const c10::IValue& list : value.toListRef()) {
    mapped.push_back(map_tensors(list, map));
  }
  return mapped;
}

// A call's tensors on the device, each with its stand-in on the host.
class Staging {
 public:
  at::Tensor add(const at::Tensor& tensor, Access access) {
    TORCH_CHECK(tensor.is_privateuseone(), "A collective needs all its tensors on ext or none, ",
                "but one is on ", tensor.device());
    at::Tensor pinned(at::detail::empty_generic(tensor.sizes(), &runtime::pinned_allocator(),
                                                c10::DispatchKeySet(c10::DispatchKey::CPU),
                                                tensor.scalar_type(), {}));
    if (tensor.numel() > 0 && access != Access::Write) {
      download(pinned, tensor, /*non_blocking=*/false);
    }
    pairs_.push_back({tensor, pinned, runtime::to_c10(stream_for(tensor)), access});
    return pinned;
  }

  // Waits for the copies, so that every stream may read the results.
  void copy_back() {
    const std::scoped_lock lock(mutex_);
    for (Pair& pair : pairs_) {
      if (pair.access != Access::Read && pair.on_device.numel() > 0) {
        const c10::StreamGuard guard(pair.stream);
        upload(pair.on_device, pair.pinned, /*non_blocking=*/false);
        pair.access = Access::Read;
      }
    }
  }

  c10::IValue on_device(const c10::IValue& result) const {
    return map_nested(result, [&](const at::Tensor& tensor) {
      const auto found = std::ranges::find_if(
          pairs_, [&](const Pair& pair) { return pair.pinned.is_same(tensor); });
      return found != pairs_.end() ? found->on_device : device_view_of(tensor);
    });
  }

 private:
  struct Pair {
    at::Tensor on_device;
    at::Tensor pinned;
    c10::Stream stream;
    Access access;  // Read once it has been copied back
  };

  // Gloo may answer with pieces of an argument.
  at::Tensor device_view_of(const at::Tensor& piece) const {
    const auto found = std::ranges::find_if(
        pairs_, [&](const Pair& pair) { return pair.pinned.is_alias_of(piece); });
    if (found == pairs_.end()) {
      return piece.to(pairs_.front().on_device.device());
    }
    const at::Tensor whole = found->on_device.detach().contiguous();
    return whole.as_strided(piece.sizes(), piece.strides(),
                            whole.storage_offset() + piece.storage_offset());
  }

  std::vector<Pair> pairs_;
  std::mutex mutex_;
};

class StagedWork final : public c10d::Work {
 public:
  StagedWork(c10::intrusive_ptr<c10d::Work> work, std::shared_ptr<Staging> staging)
      : c10d::Work(-1, work->retrieveOpType()),
        work_(std::move(work)),
        staging_(std::move(staging)) {
    c10::intrusive_ptr<c10::ivalue::Future> on_host;
    try {
      on_host = work_->getFuture();
    } catch (const c10::Error&) {
      // There is no other way to ask. Work without a future, such as a receive, ends in `wait`.
      return;
    }
    future_ = on_host->then(
        [staging = staging_](c10::ivalue::Future& done) {
          const c10::IValue result = done.value();
          staging->copy_back();
          return staging->on_device(result);
        },
        on_host->elementType());
  }

  bool wait(std::chrono::milliseconds timeout) override {
    const bool has_ended = work_->wait(timeout);
    if (has_ended) {
      staging_->copy_back();
    }
    return has_ended;
  }

  bool isCompleted() override {
    if (!work_->isCompleted()) {
      return false;
    }
    if (work_->isSuccess()) {
      staging_->copy_back();
    }
    return true;
  }

  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
    return future_ ? future_ : work_->getFuture();
  }

  std::vector<at::Tensor> result() override {
    return staging_->on_device(work_->result()).toTensorVector();
  }

  bool isSuccess() const override { return work_->isSuccess(); }
  std::exception_ptr exception() const override { return work_->exception(); }
  int sourceRank() const override { return work_->sourceRank(); }
  uint64_t getSequencenumber() const override { return work_->getSequencenumber(); }
  void abort() override { work_->abort(); }

 private:
  c10::intrusive_ptr<c10d::Work> work_;
  std::shared_ptr<Staging> staging_;
  c10::intrusive_ptr<c10::ivalue::Future> future_;
};

template <Access kFirst>
void stage(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  keys =
      keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect);
  if (keys.highestPriorityTypeId() != c10::DispatchKey::PrivateUse1) {
    op.redispatchBoxed(keys, stack);
    return;
  }
  const auto staging = std::make_shared<Staging>();
  Access access = kFirst;
  for (c10::IValue& value : std::span(*stack).last(op.schema().arguments().size())) {
    value = map_nested(value, [&](const at::Tensor& x) { return staging->add(x, access); });
    access = Access::Read;
  }
  // The keys still lead to PyTorch's kernel for this device, which asks the group for its backend.
  op.redispatchBoxed(keys, stack);
  for (c10::IValue& value : std::span(*stack).last(op.schema().returns().size())) {
    value = value.isCustomClass() ? c10::intrusive_ptr<c10d::Work>(c10::make_intrusive<StagedWork>(
                                        value.toCustomClass<c10d::Work>(), staging))
                                  : staging->on_device(value);
  }
}

template <Access kFirst>
void add_staged(torch::Library& library, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<stage<kFirst>>());
  }
}

// PyTorch has taken the device's own key. This one comes just before it.
TORCH_LIBRARY_IMPL(c10d, BackendSelect, library) {
  add_staged<Access::Read>(library, {"send", "barrier"});
  add_staged<Access::Update>(library, {"allreduce_", "allreduce_coalesced_", "broadcast_",
                                       "reduce_", "recv_", "recv_any_source_"});
  add_staged<Access::Write>(library, {"allgather_", "_allgather_base_", "allgather_coalesced_",
                                      "allgather_into_tensor_coalesced_", "reduce_scatter_",
                                      "_reduce_scatter_base_", "reduce_scatter_tensor_coalesced_",
                                      "gather_", "scatter_", "alltoall_", "alltoall_base_"});
}

}  // namespace
}  // namespace ext::aten
