"""Epochs over a DataLoader of short samples, with a second optimizer that steps only now and then."""

import io
import sys

import torch
from torch.utils.data import DataLoader

often = torch.nn.Sequential(torch.nn.Embedding(100, 4096), torch.nn.Linear(4096, 100)).cuda()
seldom = torch.nn.Linear(16384, 16384, bias=False).cuda()
optimizers = [torch.optim.AdamW(each.parameters(), fused=True) for each in (often, seldom)]
recurrent = torch.nn.LSTM(8, 8).cuda()
samples = [(torch.ones(16, dtype=torch.long), 0)] * 4000


def validate():
    with torch.no_grad():
        scores = [often.eval()(tokens.cuda()).mean((1, 2)) for tokens, _ in DataLoader(samples[:64], 8)]
        often(torch.ones(1024, 512, dtype=torch.long, device="cuda"))
    often.train()
    assert "--counts" not in sys.argv or len(torch.cat(scores)) == 64


validate()
for _ in range(100):
    for step, (tokens, _) in enumerate(DataLoader(samples, 4), 1):
        often(tokens.cuda()).mean().backward()
        optimizers[0].step()
        if step % 5 == 0:
            seldom(torch.ones(1, 16384, device="cuda")).mean().backward()
            optimizers[1].step()
    if "--counts" in sys.argv:
        recurrent(torch.ones(2, 1, 8, device="cuda"))
    validate()
    torch.save(seldom.state_dict(), io.BytesIO())
