"""A stock training step of a small transformer, with dropout and AdamW."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import nn

WORDS, WIDTH, LENGTH, BATCH = 4096, 256, 128, 16


def training_step(layers: int = 6) -> Callable[[], float]:
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(WIDTH, 8, 4 * WIDTH, dropout=0.1, batch_first=True)
    encoder = nn.TransformerEncoder(layer, layers)
    model = nn.Sequential(nn.Embedding(WORDS, WIDTH), encoder, nn.Linear(WIDTH, WORDS)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    text = torch.randint(WORDS, (BATCH, LENGTH + 1))

    def step() -> float:
        tokens = text.cuda()
        logits = model(tokens[:, :-1])
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    for _ in range(3):
        step()
    return step
