"""Profiles one way of training after another on two gloo ranks: `python profiled_ranks.py FOLDER [NAME...]`.

Rank 0 writes FOLDER/NAME.json for each. The second rank is forked, so that PyTorch is imported once.
"""

import contextlib
import os
import sys
import time
from datetime import timedelta
from pathlib import Path
from unittest import mock

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import _functional_collectives as functional
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.fsdp.wrap import ModuleWrapPolicy
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

SETUPS = {}


def setup(function):
    SETUPS[function.__name__] = function
    return function


class Net(nn.Module):
    """32 x 64, 64 x 48 and 48 x 8 weights: 5,504, and 120 biases. `middle` wraps the second layer."""

    def __init__(self, middle=lambda layer, x: layer(x), bias=True):
        super().__init__()
        self.first, self.second, self.last = (nn.Linear(*size, bias=bias) for size in [(32, 64), (64, 48), (48, 8)])
        self.middle = middle

    def forward(self, x):
        return self.last(self.middle(self.second, self.first(x).relu()).relu())


def training(model, optimizer=None, passes=1, around_pass=None, before_update=None, dtype=torch.float32):
    """One update, as a function."""
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.01)

    def update():
        for index in range(passes):
            with around_pass(index) if around_pass else contextlib.nullcontext():
                loss = model(torch.ones(16, 32, dtype=dtype)).sum()
                loss.backward()
        if before_update:
            before_update(loss.detach())
        optimizer.step()
        optimizer.zero_grad()

    return update


def hooked(state, hook):
    model = DistributedDataParallel(Net())
    model.register_comm_hook(state, hook)
    return training(model)


@setup
def ddp():
    return training(DistributedDataParallel(Net()))


@setup
def without_shapes():
    return ddp()


@setup
def small_buckets():
    return training(DistributedDataParallel(Net(), bucket_cap_mb=0.001))


@setup
def unused_parameters():
    net = Net()
    net.spare = nn.Linear(10, 100, bias=False)
    return training(DistributedDataParallel(net, find_unused_parameters=True))


@setup
def accumulation():
    return training(DistributedDataParallel(Net()), passes=3)


@setup
def no_sync():
    model = DistributedDataParallel(Net())
    return training(model, passes=3, around_pass=lambda i: model.no_sync() if i < 2 else contextlib.nullcontext())


@setup
def accumulation_alone():
    return training(Net(), passes=3)


@setup
def reentrant():
    return training(DistributedDataParallel(Net(lambda layer, x: checkpoint(layer, x, use_reentrant=True))))


@setup
def reentrant_alone():
    return training(Net(lambda layer, x: checkpoint(layer, x, use_reentrant=True)))


@setup
def not_reentrant():
    return training(DistributedDataParallel(Net(lambda layer, x: checkpoint(layer, x, use_reentrant=False))))


@setup
def fp16_hook():
    return hooked(None, default_hooks.fp16_compress_hook)


@setup
def power_sgd():
    """Each all-reduce ends before the hook goes on. Its next would else be on gloo's thread, and go unrecorded."""
    all_reduce = dist.all_reduce

    def finished(*arguments, **options):
        work = all_reduce(*arguments, **options)
        work.get_future().wait()
        return work

    update = hooked(powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2), powerSGD_hook.powerSGD_hook)
    return mock.patch.object(dist, "all_reduce", finished)(update)


@setup
def bf16_weights():
    return training(DistributedDataParallel(Net().bfloat16()), dtype=torch.bfloat16)


@setup
def bf16_weights_alone():
    return training(Net().bfloat16(), dtype=torch.bfloat16)


@setup
def autocast():
    return training(DistributedDataParallel(Net(bias=False)), around_pass=lambda _: torch.autocast("cpu"))


@setup
def buffers():
    net = Net()
    net.register_buffer("table", torch.zeros(250))
    return training(DistributedDataParallel(net))


@setup
def loss_reduced():
    return training(DistributedDataParallel(Net()), before_update=dist.all_reduce)


@setup
def only_loss_reduced():
    return training(Net(), before_update=dist.all_reduce)


@setup
def reduced_by_hand():
    net = Net()
    return training(
        net, before_update=lambda loss: [dist.all_reduce(x) for x in [*(p.grad for p in net.parameters()), loss]]
    )


@setup
def zero():
    model = DistributedDataParallel(Net())
    return training(model, ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.01))


@setup
def fsdp1():
    cpu = torch.device("cpu")
    return training(FullyShardedDataParallel(Net(), auto_wrap_policy=ModuleWrapPolicy([nn.Linear]), device_id=cpu))


@setup
def fsdp2():
    net, mesh = Net(), init_device_mesh("cpu", (2,))
    for module in (net.first, net.second, net.last, net):
        fully_shard(module, mesh=mesh)
    return training(net)


@setup
def tensor_parallel():
    plan = {"second": ColwiseParallel(), "last": RowwiseParallel()}
    net = parallelize_module(Net(), init_device_mesh("cpu", (2,)), plan)
    return training(net, torch.optim.SGD(net.parameters(), lr=0.01, foreach=False))


class Exchanged(torch.autograd.Function):
    """Runs `exchange` on a tensor in the forward pass, and on its gradient in the backward pass."""

    @staticmethod
    def forward(context, x, exchange):
        context.exchange = exchange
        return exchange(x.contiguous())

    @staticmethod
    def backward(context, gradient):
        return context.exchange(gradient.contiguous()), None


def exchanging(exchange):
    """The 16 x 64 activations of the first layer are exchanged."""
    return training(DistributedDataParallel(Net(lambda layer, x: layer(Exchanged.apply(x, exchange)))))


@setup
def all_to_all():
    def exchange(x):
        dist.all_to_all_single(received := torch.empty_like(x), x)
        return received

    return exchanging(exchange)


@setup
def activations_reduced():
    def exchange(x):
        dist.all_reduce(total := x.clone())
        return total

    return exchanging(exchange)


@setup
def gathered():
    def exchange(x):
        dist.all_gather(parts := [torch.empty_like(x), torch.empty_like(x)], x)
        return parts[0] + parts[1]

    return exchanging(exchange)


@setup
def functional_collectives():
    def exchange(x):
        whole = functional.all_gather_single(x, 0, dist.group.WORLD).wait()
        return functional.reduce_scatter_single(whole, "sum", 0, dist.group.WORLD).wait()

    return exchanging(exchange)


@setup
def send_and_receive():
    def exchange(x):
        peer = 1 - dist.get_rank()
        sent = dist.isend(x, peer)
        dist.recv(received := torch.empty_like(x), peer)
        sent.wait()
        return received

    return exchanging(exchange)


@setup
def barrier():
    return training(DistributedDataParallel(Net()), before_update=lambda _: dist.barrier())


@setup
def late_peer():
    """In a profiled step the other rank sleeps for 0.3 s before and after each of two exchanges."""

    def exchange(x):
        delay = 0.3 * dist.get_rank() * torch.autograd._profiler_enabled()
        time.sleep(delay)
        dist.all_reduce(total := x.clone())
        time.sleep(delay)
        return total

    return exchanging(exchange)


def profile(update, path, shapes):
    for _ in range(3):  # DDP forms its buckets anew after the first, and PowerSGD starts with the third.
        update()
    schedule = torch.profiler.schedule(wait=0, warmup=1, active=2, repeat=1)
    with torch.profiler.profile(record_shapes=shapes, schedule=schedule) as profiler:
        for _ in range(3):
            update()
            profiler.step()
    if dist.get_rank() == 0:
        profiler.export_chrome_trace(str(path))


def main(folder, names):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    child = os.fork()
    dist.init_process_group(
        "gloo", (folder / "rendezvous").as_uri(), timedelta(seconds=120), world_size=2, rank=0 if child else 1
    )
    for name in names:
        profile(SETUPS[name](), folder / f"{name}.json", shapes=name != "without_shapes")
    dist.barrier()
    dist.destroy_process_group()
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) if child else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:] or list(SETUPS)))
