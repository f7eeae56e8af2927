"""train_step's model as PyTorch's eager mode does it, from a row's `metrics.model_shape`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

Shape = dict[str, Any]
Weights = dict[str, torch.Tensor]


def weight_shapes(shape: Shape) -> dict[str, tuple[int, ...]]:
    """As torch.nn has them: a matrix is [outputs][inputs]."""
    hidden, ffn, size = shape["hidden"], shape["ffn"], shape["head_dim"]
    queries, keys = shape["heads"] * size, shape["kv_heads"] * size
    attention = {"norm": (hidden,), "query": (queries, hidden), "projection": (hidden, queries)}
    attention.update(key=(keys, hidden), value=(keys, hidden))
    if shape["qk_norm"]:
        attention.update(query_norm=(size,), key_norm=(size,))
    mlp = {"norm": (hidden,), "gate": (ffn, hidden), "up": (ffn, hidden), "down": (hidden, ffn)}
    shapes = {"embedding.0.table": (shape["vocab"], hidden), "head.0.norm": (hidden,)}
    if not shape["tied"]:
        shapes["head.0.table"] = (shape["vocab"], hidden)
    for layer in range(shape["layers"]):
        for block, parts in (("attention", attention), ("mlp", mlp)):
            shapes.update({f"{block}.{layer}.{name}": part for name, part in parts.items()})
    return shapes


def angles_of(shape: Shape, positions: int) -> torch.Tensor:
    size = shape["head_dim"]
    speeds = shape["rope_theta"] ** (-torch.arange(0, size, 2, dtype=torch.float64) / size)
    if shape.get("rope_factor"):
        low, high = shape["rope_low_factor"], shape["rope_high_factor"]
        turns = shape["rope_original_length"] * speeds / math.tau
        kept = ((turns - low) / (high - low)).clamp(0, 1)
        speeds = speeds * (kept + (1 - kept) / shape["rope_factor"])
    return torch.arange(positions, dtype=torch.float64).outer(speeds).repeat(1, 2)


def loss_function(shape: Shape, weights: Weights, seq: int) -> Callable[[Any], torch.Tensor]:
    """From [sequence][seq + 1] tokens, the mean cross entropy of each given those before it."""
    table, angles = weights["embedding.0.table"], angles_of(shape, seq)
    cosine, sine = angles.cos().to(table), angles.sin().to(table)
    grouped = {"enable_gqa": True} if shape["kv_heads"] != shape["heads"] else {}

    def linear(x: torch.Tensor, name: str) -> torch.Tensor:
        return functional.linear(x, weights[name])

    def norm(x: torch.Tensor, name: str) -> torch.Tensor:
        return functional.rms_norm(x, weights[name].shape, weights[name], shape["norm_epsilon"])

    def heads(x: torch.Tensor, name: str) -> torch.Tensor:
        x = linear(x, name).unflatten(-1, (-1, shape["head_dim"]))
        return (norm(x, f"{name}_norm") if f"{name}_norm" in weights else x).transpose(1, 2)

    def turn(x: torch.Tensor) -> torch.Tensor:
        first, second = x.chunk(2, -1)
        return torch.addcmul(x * cosine, torch.cat((-second, first), -1), sine)

    def attention(x: torch.Tensor, at: str) -> torch.Tensor:
        q, k, v = (heads(x, at + part) for part in ("query", "key", "value"))
        out = functional.scaled_dot_product_attention(
            turn(q), turn(k), v, is_causal=True, **grouped
        )
        return linear(out.transpose(1, 2).flatten(2), at + "projection")

    def mlp(x: torch.Tensor, at: str) -> torch.Tensor:
        return linear(functional.silu(linear(x, at + "gate")) * linear(x, at + "up"), at + "down")

    def loss(text: torch.Tensor) -> torch.Tensor:
        x = functional.embedding(text[:, :-1], table)
        for layer in range(shape["layers"]):
            for block, at in ((attention, f"attention.{layer}."), (mlp, f"mlp.{layer}.")):
                x = x + block(norm(x, at + "norm"), at)
        logits = functional.linear(norm(x, "head.0.norm"), weights.get("head.0.table", table))
        return functional.cross_entropy(logits.flatten(0, 1), text[:, 1:].flatten())

    return loss


def optimiser_of(weights: Weights, rate: float) -> torch.optim.AdamW:
    return torch.optim.AdamW(weights.values(), rate, (0.9, 0.95), 1e-8, 0.1, fused=True)


def train_step(params: dict[str, Any], shape: Shape, device: str) -> Callable[[], None]:
    """One rank's step. In bf16, autocast keeps fp32 master weights, as we do."""
    weights = {}
    for name, sizes in weight_shapes(shape).items():
        bound = math.sqrt(3 / sizes[-1])
        limits = (-bound, bound) if len(sizes) == 2 else (0.0, 2.0)
        weights[name] = torch.empty(sizes, device=device).uniform_(*limits).requires_grad_()
    loss = loss_function(shape, weights, params["seq"])
    optimiser = optimiser_of(weights, params["rate"])
    batch = params["microbatch"] if params["batch"] == "ranks" else params["batch"]

    def step() -> None:
        text = torch.randint(shape["vocab"], (batch, params["seq"] + 1), device=device)
        for part in text.split(params["microbatch"]):
            with torch.autocast(device, torch.bfloat16, enabled=params["dtype"] == "bf16"):
                share = loss(part) * (len(part) / batch)
            share.backward()
        optimiser.step()
        optimiser.zero_grad()

    return step
