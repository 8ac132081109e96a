"""Trains the CNN of train.py in several processes, each on its share of every batch.

torchrun --nproc-per-node 2 examples/ddp.py
"""

import os

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler
from train import make_data, make_model

import torch_ext  # noqa: F401


def main() -> None:
    # Processes share a device where there are fewer devices than processes.
    device = torch.device("ext", int(os.environ["LOCAL_RANK"]) % torch.accelerator.device_count())
    torch.accelerator.set_device_index(device)
    dist.init_process_group()

    torch.manual_seed(0)
    model = DistributedDataParallel(make_model().to(device), device_ids=[device])
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    data = make_data(512)
    sampler: DistributedSampler[int] = DistributedSampler(data)
    loader = DataLoader(data, batch_size=16, sampler=sampler)
    for epoch in range(3):
        sampler.set_epoch(epoch)
        total = torch.zeros((), device=device)
        for images, labels in loader:
            loss = torch.nn.functional.cross_entropy(model(images), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
        dist.all_reduce(total)
        if dist.get_rank() == 0:
            print(
                f"epoch {epoch + 1}: loss {total.item() / len(loader) / dist.get_world_size():.4f}"
            )
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
