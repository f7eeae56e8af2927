"""One rank of train_step against PyTorch's autograd and AdamW, on the same weights and tokens."""

import pytest
from training import RATE, TRAINER, assert_same_training, case, read_dump

pytestmark = pytest.mark.optional
TRANSPOSED = (".projection", ".down")


def flat(name, tensor):
    return (tensor.T if name.endswith(TRANSPOSED) else tensor).detach().flatten().numpy().copy()


@pytest.mark.parametrize("model", ["small", "tied", "tiny"])
def test_one_rank_agrees_with_pytorch(clustermark, monkeypatch, model):
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(clustermark.source / "bundle")
    import torch_model

    suite = clustermark.suite(case(model, batch=6, microbatch=2, seq=37))
    (row,) = clustermark.run(suite, program=TRAINER).rows
    ours, shape = read_dump(clustermark.folder, row), row["metrics"]["model_shape"]

    def shaped(name, values, sizes):
        values = torch.tensor(values)
        return values.view(sizes[::-1]).T if name.endswith(TRANSPOSED) else values.view(sizes)

    weights = {
        name: shaped(name, ours["weights0"][name], sizes).contiguous().requires_grad_()
        for name, sizes in torch_model.weight_shapes(shape).items()
    }
    assert sum(tensor.numel() for tensor in weights.values()) == row["metrics"]["parameters"]

    loss_of = torch_model.loss_function(shape, weights, 37)
    optimiser = torch_model.optimiser_of(weights, RATE)
    theirs = {"weights0": {name: flat(name, tensor) for name, tensor in weights.items()}}
    for step in (1, 2):
        optimiser.zero_grad()
        loss = loss_of(torch.tensor(ours[f"text{step}"]))
        loss.backward()
        optimiser.step()
        theirs[f"loss{step}"] = loss.item()
        theirs[f"gradients{step}"] = {name: flat(name, t.grad) for name, t in weights.items()}
        theirs[f"weights{step}"] = {name: flat(name, t) for name, t in weights.items()}
        # Rounding decides AdamW's first step where a gradient is near zero.
        with torch.no_grad():
            for name, tensor in weights.items():
                tensor.copy_(shaped(name, ours[f"weights{step}"][name], tensor.shape))
    assert_same_training(ours, theirs, 1e-4)
