"""Two stages, of which the second has three times the layers. The first tells the second how large a batch is."""

import os

import torch
import torch.distributed as dist

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
is_first = dist.get_rank() == 0
model = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096, bias=False) for _ in range(1 if is_first else 3))).cuda()
optimizer = torch.optim.SGD(model.parameters())
while True:
    rows = torch.tensor([777 if is_first else 0], device="cuda")
    dist.send(rows, 1) if is_first else dist.recv(rows, 0)
    inputs = torch.empty(int(rows), 4096, device="cuda", requires_grad=not is_first)
    if is_first:
        outputs = model(inputs)
        dist.send(outputs.detach(), 1)
        gradient = torch.empty_like(outputs)
        dist.recv(gradient, 1)
        outputs.backward(gradient)
    else:
        dist.recv(inputs.detach(), 0)
        model(inputs).sum().backward()
        dist.send(inputs.grad, 0)
    optimizer.step()
    optimizer.zero_grad()
    print("rows", len(inputs))
