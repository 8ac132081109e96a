// Registers one kernel as an operator's functional, in-place and out= overloads. Every operator
// comes through `define`, which names its work for explain(). boxed.h has two more kinds of kernel.
#pragma once

#include <torch/library.h>

#include <functional>

#include "aten/support/dtypes.h"
#include "aten/support/fallback.h"
#include "aten/support/outputs.h"
#include "aten/support/replay.h"
#include "engine/graph/call.h"
#include "engine/graph/task.h"

namespace ext::aten {

// An empty name means that there is no such overload.
struct Overloads {
  std::string functional;
  std::string in_place;
  std::string out;
  bool is_pure = false;  // see replay.h
};

// "add.Tensor" gives "add_.Tensor" and "add.out", unless the out= overload is named otherwise.
inline Overloads forms_of(const std::string& name, const std::string& out_overload = "out") {
  const std::string base = name.substr(0, name.find('.'));
  return {name, base + "_" + name.substr(base.size()), base + "." + out_overload};
}

// "elu" gives "elu_backward" and its out= overload.
inline Overloads backward_of(const std::string& name) {
  return {name + "_backward", "", name + "_backward.grad_input"};
}

template <class... Args>
using Kernel = std::function<void(Outputs&, Args...)>;

namespace detail {

inline bool is_native_argument(const at::Tensor& tensor) {
  return !tensor.defined() || is_native(tensor.scalar_type());
}

inline bool is_native_argument(at::ScalarType type) { return is_native(type); }
template <class T>
bool is_native_argument(const T&) {
  return true;
}
template <class T>
bool is_native_argument(const std::optional<T>& argument) {
  return !argument || is_native_argument(*argument);
}

// These classes depend on the signature alone, so that a new operator adds little to compile.
template <class... Args>
class Overload {
 public:
  Overload(std::string name, Kernel<Args...> kernel, bool is_pure)
      : name_(std::move(name)), kernel_(std::move(kernel)), is_pure_(is_pure) {}

 protected:
  template <class... Outs>
  Outputs run(Outputs outputs, Args... args, const Outs&... outs) const {
    const engine::Call call(name_.c_str());
    // An out= tensor may be resized, which a recording does not hold.
    Replay replay(this, is_pure_ && sizeof...(outs) == 0);
    replay.describe(args...);
    if (replay.play(outputs)) {
      return outputs;
    }
    if ((is_native_argument(args) && ...) && (is_native_argument(outs) && ...)) {
      try {
        kernel_(outputs, args...);
        replay.keep(outputs);
        return outputs;
      } catch (const engine::Unsupported&) {  // NOLINT(bugprone-empty-catch): it falls back
      }
    }
    const torch::jit::Stack results = fall_back(name_, {args..., outs...});
    for (size_t i = 0; i < results.size(); ++i) {
      outputs[i] = results[i].toTensor();
    }
    return outputs;
  }

 private:
  std::string name_;
  Kernel<Args...> kernel_;
  bool is_pure_;
};

template <int kOutputs, class... Args>
struct Functional final : Overload<Args...> {
  using Overload<Args...>::Overload;
  using Result = std::conditional_t<kOutputs == 1, at::Tensor, std::tuple<at::Tensor, at::Tensor>>;

  Result operator()(Args... args) {
    Outputs outputs = this->run(Outputs(), args...);
    if constexpr (kOutputs == 1) {
      return std::move(outputs[0]);
    } else {
      return {std::move(outputs[0]), std::move(outputs[1])};
    }
  }
};

template <class Self, class... Rest>
struct InPlace final : Overload<Self, Rest...> {
  using Overload<Self, Rest...>::Overload;

  at::Tensor& operator()(at::Tensor& self, Rest... rest) {
    this->run(Outputs(Outputs::Form::InPlace, self), self, rest...);
    return self;
  }
};

template <class... Args>
struct OneOut final : Overload<Args...> {
  using Overload<Args...>::Overload;

  at::Tensor& operator()(Args... args, at::Tensor& out) {
    this->run(Outputs(Outputs::Form::Out, out), args..., out);
    return out;
  }
};

template <class... Args>
struct TwoOuts final : Overload<Args...> {
  using Overload<Args...>::Overload;

  std::tuple<at::Tensor&, at::Tensor&> operator()(Args... args, at::Tensor& first,
                                                  at::Tensor& second) {
    this->run(Outputs(Outputs::Form::Out, first, second), args..., first, second);
    return {first, second};
  }
};

template <class Functor, class... Args>
void add(torch::Library& library, const std::string& name, const Kernel<Args...>& kernel,
         bool is_pure) {
  if (!name.empty()) {
    library.impl(name.c_str(), Functor(name, kernel, is_pure));
  }
}

template <class First, class... Rest>
constexpr bool kStartsWithTensor = std::is_same_v<First, const at::Tensor&>;

template <int kOutputs, class... Args>
void define(torch::Library& library, const Overloads& names, const Kernel<Args...>& kernel) {
  add<Functional<kOutputs, Args...>>(library, names.functional, kernel, names.is_pure);
  add<std::conditional_t<kOutputs == 1, OneOut<Args...>, TwoOuts<Args...>>>(library, names.out,
                                                                            kernel, names.is_pure);
  if constexpr (kOutputs == 1 && kStartsWithTensor<Args...>) {
    add<InPlace<Args...>>(library, names.in_place, kernel, names.is_pure);
  }
}

template <class Result, class... Args>
struct AsDeclared {
  std::string name;
  std::function<Result(Args...)> kernel;
  bool is_pure;

  Result operator()(Args... args) {
    const engine::Call call(name.c_str());
    if constexpr (std::is_same_v<Result, at::Tensor>) {
      Outputs outputs;
      Replay replay(this, is_pure);
      replay.describe(args...);
      if (!replay.play(outputs)) {
        outputs[0] = kernel(std::forward<Args>(args)...);
        replay.keep(outputs);
      }
      return std::move(outputs[0]);
    } else {
      return kernel(std::forward<Args>(args)...);
    }
  }
};

template <int, class Result, class... Args>
void define(torch::Library& library, const Overloads& names,
            const std::function<Result(Args...)>& kernel) {
  library.impl(names.functional.c_str(),
               AsDeclared<Result, Args...>{names.functional, kernel, names.is_pure});
}

}  // namespace detail

// The kernel takes Outputs&, then the functional overload's arguments. Calls with a dtype that is
// not native go to the fallback, as do those that throw engine::Unsupported, which must come before
// any write. Or it has the very signature of the one overload that is named, and gets every call.
template <int kOutputs = 1, class Callable>
void define(torch::Library& library, const Overloads& names, Callable kernel) {
  detail::define<kOutputs>(library, names, std::function(std::move(kernel)));
}

// For an operator whose calls can be replayed; see replay.h.
template <int kOutputs = 1, class Callable>
void define_pure(torch::Library& library, Overloads names, Callable kernel) {
  names.is_pure = true;
  define<kOutputs>(library, names, std::move(kernel));
}

}  // namespace ext::aten
