"""A made-up training step for synthetic.py: a GPipe schedule, with a stage's ranks side by side."""

import numpy as np
from synthetic import Case, table

FORWARD_S, HANDOVER_S, UPDATE_S = 1e-2, 5e-4, 4e-3
HEAD = 1.4  # the last stage's work, over the others'
INSIDE = 0.1  # of a task: exposed
TOKENS = 8192  # of a rank


class Step:
    """Its arrays are [rank, task]."""

    def __init__(self, pace, stages, microbatches):
        self.stages, self.microbatches, ranks = stages, microbatches, len(pace)
        self.stage = np.arange(ranks) * stages // ranks
        work = pace * np.where((self.stage == stages - 1) & (stages > 1), HEAD, 1)
        self.length_s = np.outer(work, np.repeat([FORWARD_S, 2 * FORWARD_S], microbatches))
        self.start_s = np.zeros_like(self.length_s)
        free_s = np.zeros((stages, ranks // stages))
        starts, lengths = (it.reshape(*free_s.shape, -1) for it in (self.start_s, self.length_s))
        for task in range(2 * microbatches):
            ready_s = 0
            for stage in range(stages)[:: 1 if task < microbatches else -1]:
                starts[stage, :, task] = np.maximum(free_s[stage], ready_s) + HANDOVER_S
                ready_s = free_s[stage] = starts[stage, :, task] + lengths[stage, :, task]
        self.start_s = np.column_stack([self.start_s, free_s.ravel() + HANDOVER_S])
        self.length_s = np.column_stack([self.length_s, UPDATE_S * work])
        self.time_s = (self.start_s + self.length_s).max()
        busy_s, handovers_s = self.length_s.sum(axis=1), HANDOVER_S * (2 * microbatches + 1)
        self.spent_s = {
            "in_compute": (1 - INSIDE) * busy_s,
            "exposed": INSIDE * busy_s + handovers_s,
            "bubble": self.time_s - busy_s - handovers_s,
        }

    def tasks(self, origin_s):
        ranks, count = self.start_s.shape
        ends_s = np.column_stack([np.zeros(ranks), (self.start_s + self.length_s)[:, :-1]])
        names = ["forward"] * self.microbatches + ["backward"] * self.microbatches + ["update"]
        return table(
            "task",
            ranks * count,
            **{"rank": np.repeat(np.arange(ranks), count), "iteration": 0, "name": names * ranks},
            microbatch=np.tile([*range(self.microbatches)] * 2 + [-1], ranks),
            **{"start_s": origin_s + self.start_s.ravel(), "duration_s": self.length_s.ravel()},
            **{"exposed_s": INSIDE * self.length_s.ravel(), "bubble_s": 0},
            exposed_before_s=HANDOVER_S,
            bubble_before_s=np.maximum(self.start_s - ends_s - HANDOVER_S, 0).ravel(),
        )

    def put(self, group, now_s):
        """Gives the metrics."""
        ranks = len(self.stage)
        group["stage"], group["tasks"] = self.stage, self.tasks(now_s)
        group.attrs["task_count"] = self.start_s.size
        group["phase_start_s/traced"] = np.full((ranks, 1), now_s)
        for name, time_s in {**self.spent_s, "traced": np.full(ranks, self.time_s)}.items():
            group[f"phases/{name}"] = time_s[:, None]
        metrics = {f"{name}_s": time_s.mean() for name, time_s in self.spent_s.items()}
        metrics["bubble"] = metrics["bubble_s"] / (self.time_s - metrics["bubble_s"])
        compute_s = self.spent_s["in_compute"].reshape(self.stages, -1)
        ratios = (compute_s / np.median(compute_s, axis=1, keepdims=True)).ravel()
        if ranks > self.stages:
            metrics.update(straggler_rank=int(ratios.argmax()), straggler_ratio=ratios.max())
        return {**metrics, **({"overlap": None} if self.stages > 1 else {})}


def train_step(pace, stages, microbatches=8):
    """`pace` is each rank's time over the usual."""
    step = Step(np.asarray(pace, float), stages, microbatches)
    params = {"model": "llama3.1-8b", "dtype": "bf16", "pp": stages, "microbatches": microbatches}
    params.update(overlap="on", scale="weak", cache="cold", seed=1)
    metrics = {"tokens_per_s_per_gpu": TOKENS / step.time_s, "mfu": 1.5e14 / step.time_s / 1e15}
    metrics.update(
        loss=11.76, peak_memory_bytes=60 << 30, bubble_formula=(stages - 1) / microbatches
    )
    phases = {"compute": step.spent_s["in_compute"], "communication": 0.2 * step.time_s}
    made = Case("train_step", "cublaslt", params, step.time_s, 1.5e14, 4e11, phases=phases, batch=1)
    slowest = {"slowest_rank": step.spent_s["in_compute"].argmax()}
    return made.but(step=step, metrics=metrics, summary=slowest)
