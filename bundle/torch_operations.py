"""Our workloads as PyTorch's eager mode does them, at a row's shapes and type."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from torch_model import train_step

Params = dict[str, Any]
Step = Callable[[], object]
TYPES = {"fp64": torch.float64, "fp32": torch.float32, "tf32": torch.float32}
TYPES.update(fp16=torch.float16, bf16=torch.bfloat16)


def uniform(params: Params, device: str, *shape: int) -> torch.Tensor:
    """Random data, as ours is: zeros draw less power, and so run faster."""
    return torch.empty(shape, dtype=TYPES[params["dtype"]], device=device).uniform_(-1, 1)


def chosen_pass(
    params: Params, forward: Callable[..., torch.Tensor], *inputs: torch.Tensor
) -> Step:
    if params["pass"] == "forward":
        return lambda: forward(*inputs)
    output = forward(*(tensor.requires_grad_() for tensor in inputs))
    incoming = torch.rand_like(output)
    return lambda: torch.autograd.grad(output, inputs, incoming, retain_graph=True)


def gemm(params: Params, device: str) -> Step:
    m, n, k = (params[name] for name in "mnk")
    if params["dtype"] == "int8":
        a, b = (
            torch.randint(-127, 128, (rows, k), dtype=torch.int8, device=device) for rows in (m, n)
        )
        return lambda: torch._int_mm(a, b.T)
    torch.set_float32_matmul_precision("high" if params["dtype"] == "tf32" else "highest")
    a, b, c = (uniform(params, device, *shape) for shape in ((m, k), (n, k), (m, n)))
    return lambda: torch.matmul(a, b.T, out=c)


def attention(params: Params, device: str) -> Step:
    """Tensors have PyTorch's own layout, with each head in one piece, and our spread of scores."""
    q, k, v = (
        uniform(params, device, params["batch"], params[count], params["seq"], params["head_dim"])
        for count in ("heads", "kv_heads", "kv_heads")
    )
    # PyTorch before 2.5 lacks the keyword.
    grouped = {"enable_gqa": True} if params["kv_heads"] != params["heads"] else {}
    attend = partial(functional.scaled_dot_product_attention, is_causal=params["causal"], **grouped)
    return chosen_pass(params, attend, 4 * q, k, v)


def stream(params: Params, device: str) -> Step:
    count = params["size"] // uniform(params, device, 1).element_size()
    a, b = uniform(params, device, count), uniform(params, device, count)
    return lambda: a.copy_(b)


def matrix(params: Params, device: str) -> torch.Tensor:
    return uniform(params, device, params["rows"], params["width"])


def tokens(params: Params, device: str) -> torch.Tensor:
    return torch.randint(params["vocab"], (params["rows"],), device=device)


def normalised(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return functional.rms_norm(x, weight.shape, weight, 1e-5)


def rmsnorm(params: Params, device: str) -> Step:
    weight = uniform(params, device, params["width"])
    return chosen_pass(params, normalised, matrix(params, device), weight)


def softmax(params: Params, device: str) -> Step:
    return chosen_pass(params, lambda x: x.softmax(-1), matrix(params, device))


def swiglu(params: Params, device: str) -> Step:
    inputs = matrix(params, device), matrix(params, device)
    return chosen_pass(params, lambda x, gate: functional.silu(gate) * x, *inputs)


def heads(params: Params, device: str) -> torch.Tensor:
    return uniform(params, device, *(params[n] for n in ("seq", "batch", "heads", "head_dim")))


def turner(params: Params, device: str) -> Callable[[torch.Tensor], torch.Tensor]:
    half = params["head_dim"] // 2
    positions = params["position"] + torch.arange(params["seq"], dtype=torch.float64)
    angles = positions.outer(500000 ** (-torch.arange(half, dtype=torch.float64) / half))
    angles = angles.repeat(1, 2)[:, None, None]
    cosine, sine = (
        part.to(device, TYPES[params["dtype"]]) for part in (angles.cos(), angles.sin())
    )
    return lambda x: torch.addcmul(x * cosine, torch.cat((-x[..., half:], x[..., :half]), -1), sine)


def rope(params: Params, device: str) -> Step:
    return chosen_pass(params, turner(params, device), heads(params, device))


def cross_entropy(params: Params, device: str) -> Step:
    logits = uniform(params, device, params["rows"], params["vocab"])
    targets = tokens(params, device)
    return chosen_pass(
        params, lambda x: functional.cross_entropy(x, targets, reduction="none"), logits
    )


def embedding(params: Params, device: str) -> Step:
    table, chosen = (
        uniform(params, device, params["vocab"], params["width"]),
        tokens(params, device),
    )
    return chosen_pass(params, lambda entries: functional.embedding(chosen, entries), table)


def adamw(params: Params, device: str) -> Step:
    gradient, copy = matrix(params, device), matrix(params, device)
    master = copy.float().requires_grad_()
    optimiser = torch.optim.AdamW([master], 3e-4, (0.9, 0.95), 1e-8, 0.1, fused=True)

    def step() -> None:
        master.grad = gradient.float()
        optimiser.step()
        if copy.dtype != master.dtype:
            copy.copy_(master.detach())

    return step


def fusion(params: Params, device: str) -> Step:
    x, weight = heads(params, device), uniform(params, device, params["head_dim"])
    turn = turner(params, device)
    return lambda: turn(normalised(x, weight))


MAKERS = (gemm, attention, stream, rmsnorm, softmax, swiglu, rope, cross_entropy, embedding)
BY_WORKLOAD = {make.__name__: make for make in (*MAKERS, adamw, fusion)}
PLAIN = {"op": "copy", "trans": "tn", "groups": 1, "gap": 0, "mode": "fused"}


def counterpart(row: dict[str, Any]) -> Step | None:
    """One iteration of the same work, or None for a case that is not written here."""
    params, make = row["params"], BY_WORKLOAD.get(row["workload"])
    if row["workload"] == "train_step" and row["ranks"] == 1 and not params["recompute"]:
        return train_step(params, row["metrics"]["model_shape"], row["backend"])
    plain = {**PLAIN, "batch": 1} if make is gemm else PLAIN
    if not make or params["dtype"] not in (*TYPES, "int8"):
        return None
    if any(params.get(name, value) != value for name, value in plain.items()):
        return None
    return make(params, row["backend"])
