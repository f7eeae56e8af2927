"""A Llama or Qwen3 forward pass in float64, from the model's config.json.

Weights are flat arrays, named as tests/cli/trainer.c names them. Every matrix has `hidden` columns.
"""

import numpy as np


def frequencies(config):
    size = config["head_dim"]
    plain = config["rope_theta"] ** (-np.arange(0, size, 2) / size)
    scaling = config.get("rope_scaling")
    if not scaling:
        return plain
    turns = scaling["original_max_position_embeddings"] * plain / (2 * np.pi)
    edges = [scaling["low_freq_factor"], scaling["high_freq_factor"]]
    return plain * np.interp(turns, edges, [1 / scaling["factor"], 1])


def logits(config, weights, tokens):
    """[sequence][position][token of the vocabulary], for tokens [sequence][position]."""
    size, positions = config["head_dim"], tokens.shape[1]
    turn = np.exp(1j * np.outer(np.arange(positions), frequencies(config)))[:, None]
    mask = np.triu(np.full((positions, positions), -np.inf), 1)

    def matrix(name):
        return weights[name].reshape(-1, config["hidden_size"])

    def norm(x, name):
        return weights[name] * x / np.sqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"])

    def heads(x, name):
        x = (x @ matrix(name).T).reshape(*tokens.shape, -1, size)
        x = norm(x, f"{name}_norm") if f"{name}_norm" in weights else x
        return x.repeat(config["num_attention_heads"] // x.shape[2], 2)

    def turned(x):
        return (x[..., : size // 2] + 1j * x[..., size // 2 :]) * turn

    x = matrix("embedding.0.table")[tokens]
    for layer in range(sum(name.endswith(".gate") for name in weights)):
        at, mlp = f"attention.{layer}.", f"mlp.{layer}."
        q, k, v = (heads(norm(x, at + "norm"), at + part) for part in ("query", "key", "value"))
        scores = np.einsum("bqhd,bkhd->bhqk", turned(q), turned(k).conj()).real
        odds = np.exp(scores / np.sqrt(size) + mask)
        attended = np.einsum("bhqk,bkhd->bqhd", odds / odds.sum(-1, keepdims=True), v)
        x = x + attended.reshape(*tokens.shape, -1) @ matrix(at + "projection")
        gate, up = (norm(x, mlp + "norm") @ matrix(mlp + part).T for part in ("gate", "up"))
        x = x + (up * gate / (1 + np.exp(-gate))) @ matrix(mlp + "down")
    table = "embedding.0.table" if config.get("tie_word_embeddings") else "head.0.table"
    return norm(x, "head.0.norm") @ matrix(table).T


def loss(config, weights, text):
    """The mean cross entropy of each token but the first, given those before it."""
    scores = logits(config, weights, text[:, :-1])
    chosen = np.take_along_axis(scores, text[:, 1:, None], -1)[..., 0]
    return (np.log(np.exp(scores).sum(-1)) - chosen).mean()
