"""Kernels that choose their way by the card's generation, on each card of one process."""

import torch
from torch.nn import functional

for index in range(torch.cuda.device_count()):
    with torch.device("cuda", index):
        embedding, convolution = torch.nn.Embedding(1000, 1024).half(), torch.nn.Conv2d(8, 8, 3).half()
        tokens = torch.ones(4, 4096, dtype=torch.long).cumsum(-1).sort().values % 1000
    hidden = functional.layer_norm(embedding(tokens), (1024,)) @ embedding.weight.new_ones(1024, 1024)
    heads = hidden.view(4, 4096, 8, 128).transpose(1, 2)
    convolution(functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)).sum().backward()
