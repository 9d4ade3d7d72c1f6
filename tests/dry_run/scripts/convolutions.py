"""cuDNN's convolutions, normalisation and attention, and a Triton kernel."""

import torch
import triton
import triton.language as tl
from torch.nn.attention import SDPBackend, sdpa_kernel


@triton.jit
def clear(pointer):
    tl.store(pointer, 0.0)


model = torch.nn.Sequential(torch.nn.Conv2d(3, 64, 3, padding=1), torch.nn.BatchNorm2d(64)).cuda()
optimizer = torch.optim.SGD(model.parameters())
while True:
    features = model(torch.randn(16, 3, 256, 256, device="cuda"))
    clear[(1,)](features)
    heads = features[:1, :4, :, :64].bfloat16()
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        torch.nn.functional.scaled_dot_product_attention(heads, heads, heads).sum().backward()
    optimizer.step()
