// Runs a TorchScript file on the device, on a ramp from -1 to 1 of the given sizes.
//
//   run_model model.pt 2 1 16 16
#include <ATen/ops/linspace.h>
#include <c10/core/InferenceMode.h>
#include <c10/util/accumulate.h>
#include <torch/csrc/jit/serialization/import.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: run_model FILE SIZE...\n";
    return 2;
  }
  std::vector<int64_t> sizes;
  for (int i = 2; i < argc; ++i) {
    char* end = nullptr;
    sizes.push_back(std::strtoll(argv[i], &end, 10));
    if (*end != '\0' || sizes.back() < 1) {
      std::cerr << "A size is a whole number from 1 up, but got \"" << argv[i] << "\"\n";
      return 2;
    }
  }

  try {
    const c10::Device device("ext");  // Linking torch_ext is what makes this name known.
    const c10::InferenceMode inference;
    torch::jit::Module model = torch::jit::load(argv[1], device);
    model.eval();
    const at::Tensor input = at::linspace(-1, 1, c10::multiply_integers(sizes), device).view(sizes);
    const at::Tensor output = model.forward({input}).toTensor();

    const at::Tensor values = output.cpu().to(at::kDouble).flatten();
    std::cout << output.device() << ' ' << output.sizes() << '\n';
    for (int64_t i = 0; i < values.numel(); ++i) {
      std::cout << values[i].item<double>() << '\n';
    }
  } catch (const c10::Error& error) {
    std::cerr << error.what_without_backtrace() << '\n';
    return 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return 0;
}
