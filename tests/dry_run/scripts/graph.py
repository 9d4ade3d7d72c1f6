"""A whole step in a CUDA graph, and then 8 GiB outside it, which the graph's idle pool cannot make room for."""

import torch

model = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096, bias=False) for _ in range(4))).cuda()
optimizer = torch.optim.SGD(model.parameters())
inputs = torch.randn(1 << 16, 4096, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    model(inputs).square().mean().backward()
    optimizer.step()
while True:
    torch.empty(8 << 30, dtype=torch.uint8, device="cuda")
    graph.replay()
