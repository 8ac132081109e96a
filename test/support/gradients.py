"""Makes a layer also give the gradients of its floating-point inputs."""

import torch
from inputs import small_integers


def with_gradients(layer):
    def run(*inputs):
        inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
        result = layer(*inputs)
        leaves = [x for x in inputs if x.requires_grad]
        slopes = small_integers(result.shape, result.dtype).to(result.device)
        return result.detach(), *(
            x.contiguous() for x in torch.autograd.grad(result, leaves, slopes)
        )

    return run
