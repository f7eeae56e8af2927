"""`model=`: presets, Hugging Face's config.json, and the shapes that workloads take from them."""

import json

import pytest

LLAMA = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "num_hidden_layers": 3,
    "hidden_size": 256,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 100,
    "rms_norm_eps": 1e-5,
}
LLAMA_3 = {
    "rope_type": "llama3",
    "factor": 8,
    "low_freq_factor": 1,
    "high_freq_factor": 4,
    "original_max_position_embeddings": 8192,
}
MISTRAL = {"architectures": ["MistralForCausalLM"], "model_type": "mistral"}
MIXTRAL = {"architectures": ["MixtralForCausalLM"], "model_type": "mixtral"}
QWEN = {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3"}
QWEN_MOE = {"architectures": None, "model_type": "qwen3_moe", "moe_intermediate_size": 32}


@pytest.fixture
def config(clustermark):
    def write(name="config.json", without=(), **changes):
        path = clustermark.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        values = {k: v for k, v in {**LLAMA, **changes}.items() if k not in without}
        path.write_text(json.dumps(values, indent=2))
        return f"model={name}"

    return write


@pytest.fixture
def dry(clustermark):
    return lambda *words: clustermark("run", *words, "--dry-run", "--backend=cpu", "--format=json")


def values(outcome, *names):
    return [tuple(row["params"][name] for name in names) for row in outcome.rows]


def refusal(outcome):
    assert (outcome.status, outcome.out) == (2, "")
    return outcome.err


def counted(head=64, ffn=96, experts=0, tied=False, qk_norm=False):
    """LLAMA's tensors, one by one."""
    attention = [256 * 4 * head, 256 * 2 * head, 256 * 2 * head, 4 * head * 256]
    mlp = [256 * ffn, 256 * ffn, ffn * 256] * max(experts, 1) + [256 * experts]
    norms = [256, 256] + [head, head] * qk_norm
    return 3 * sum(attention + mlp + norms) + 100 * 256 + 256 + 256 * 100 * (not tied)


def test_presets_have_the_published_counts_under_any_usual_spelling(dry):
    names = "TINY,meta-llama/Meta-Llama-3.1-8B-Instruct,llama3_1-70b,Llama-3.1-405B,llama3.1-8b"
    rows = dry("attention", f"model={names}").rows
    assert [(row["params"]["model"], row["metrics"]["parameters"]) for row in rows] == [
        ("tiny", 6_557_952),
        ("llama3.1-8b", 8_030_261_248),
        ("llama3.1-70b", 70_553_706_496),
        ("llama3.1-405b", 405_853_388_800),
    ]
    for other in ("llama3-8b", "llama3.1-8b-vision", "meta-llama/Llama-2-7b"):
        assert "tiny, llama3.1-8b" in refusal(dry("attention", f"model={other}"))


@pytest.mark.parametrize(
    ("changes", "parameters"),
    [
        ({"rope_scaling": None, "torch_dtype": "float16"}, counted()),
        ({"tie_word_embeddings": True, "head_dim": 128}, counted(head=128, tied=True)),
        ({**MISTRAL, "sliding_window": None}, counted()),
        ({**MISTRAL, "sliding_window": 64, "max_position_embeddings": 64}, counted()),
        ({**MIXTRAL, "num_local_experts": 5}, counted(experts=5)),
        ({**QWEN, "sliding_window": 16}, counted(head=128, qk_norm=True)),
        ({**QWEN_MOE, "num_experts": 9}, counted(ffn=32, experts=9, qk_norm=True)),
    ],
)
def test_each_family_is_counted_exactly(dry, config, changes, parameters):
    (row,) = dry("attention", config(**changes)).rows
    assert row["metrics"]["parameters"] == parameters


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"architectures": ["Qwen2ForCausalLM"], "model_type": "qwen2"},
            "Qwen2ForCausalLM (qwen2)",
        ),
        ({"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        ({"model_type": "deepseek_v3", "kv_lora_rank": 512}, "latent attention"),
        ({"model_type": "gemma4", "text_config": LLAMA}, "text_config"),
        ({"attention_bias": True}, "biases (attention_bias is true)"),
        ({"mlp_bias": True}, "mlp_bias"),
        ({"hidden_act": "gelu"}, 'hidden_act is "gelu"'),
        ({"attention_dropout": 0.1}, "dropout"),
        (MISTRAL, "sliding_window is 4096 where it is not given"),
        ({**QWEN, "use_sliding_window": True, "sliding_window": 16}, "sliding_window is 16"),
        ({**QWEN, "layer_types": ["full_attention", "sliding_attention"]}, "sliding_attention"),
        ({"rope_scaling": {"type": "yarn", "factor": 4}}, "yarn"),
        ({"rope_scaling": {}, "rope_parameters": {"rope_type": "linear"}}, "linear"),
        ({"rope_scaling": {"factor": 4}}, "no rope_type"),
        ({"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor is 0.5"),
        ({**QWEN_MOE, "shared_expert_intermediate_size": 8}, "shared experts"),
        ({**QWEN_MOE, "mlp_only_layers": [0]}, "dense layers"),
        ({"quantization_config": {"quant_method": "awq"}}, "quantised"),
        ({"dtype": "float8_e4m3fn"}, "float8_e4m3fn"),
        ({"auto_map": {"AutoModelForCausalLM": "own.Model"}}, "code of its own"),
        ({"num_experts": 4}, "num_experts"),
        ({"without": ["model_type", "architectures"]}, "not a Hugging Face config.json"),
        ({"without": ["vocab_size"]}, "vocab_size is missing"),
        ({"hidden_size": "256"}, 'hidden_size must be a number above 0, not "256"'),
        ({"num_hidden_layers": 2.5}, "num_hidden_layers must be a whole number"),
        ({"vocab_size": 10**30}, "vocab_size must be a whole number up to"),
        ({"num_attention_heads": 6}, "num_attention_heads (6) must divide hidden_size (256)"),
        ({"num_key_value_heads": 3}, "num_key_value_heads (3) must divide"),
        ({"head_dim": 63}, "even head size, not 63"),
        ({**MIXTRAL, "num_experts_per_tok": 9}, "num_experts_per_tok (9) is more than"),
        ({"rope_scaling": {**LLAMA_3, "low_freq_factor": 4}}, "high_freq_factor (4)"),
        (dict.fromkeys(("hidden_size", "intermediate_size", "num_hidden_layers"), 1 << 24), "2^53"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(dry, config, changes, words):
    assert words in refusal(dry("attention", config(**changes)))


def test_a_file_that_cannot_be_read_says_why(clustermark, dry):
    (clustermark.folder / "empty").mkdir()
    (clustermark.folder / "cut.json").write_text('{\n"model_type": "llama",\n')
    assert "empty/config.json: No such file" in refusal(dry("gemm", "model=empty/"))
    assert "model=cut.json: line 3 is not JSON" in refusal(dry("gemm", "model=tiny,cut.json"))


def test_old_and_new_spellings_of_a_preset_are_that_preset(clustermark, dry, config):
    sizes = {"num_hidden_layers": 32, "hidden_size": 4096, "intermediate_size": 14336}
    sizes |= {"num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256}
    config("old.json", **sizes, rope_theta=5e5, rope_scaling=LLAMA_3, torch_dtype="bfloat16")
    config("new.json", **sizes, rope_parameters={**LLAMA_3, "rope_theta": 500000}, dtype="bfloat16")
    config("unscaled.json", **sizes, rope_theta=5e5)
    path = clustermark.folder / "new.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    names = values(dry("attention", "model=old.json,new.json,unscaled.json"), "model")
    assert [name.partition("#")[0] for (name,) in names] == ["llama3.1-8b", "unscaled"]


def test_a_model_is_named_for_its_folder_or_repository(dry, config):
    cached = "hub/models--Org--Small-1.5B/snapshots/0123abc"
    config("mine/config.json")
    config(f"{cached}/config.json", vocab_size=101)
    rows = dry("attention", f"model=mine/,{cached}").rows
    assert [row["params"]["model"].partition("#")[0] for row in rows] == ["mine", "Small-1.5B"]
    shape = rows[1]["metrics"]["model_shape"]
    assert (shape["path"], shape["vocab"], shape["head_dim"]) == (f"{cached}/config.json", 101, 64)


def test_the_gemms_get_a_case_for_each_projection(dry, config):
    model = config(head_dim=128)
    layer = [("qkv", 1024, 256), ("out", 256, 512), ("gate_up", 192, 256), ("down", 256, 96)]
    assert values(dry("gemm", model), "projection", "n", "k") == [*layer, ("head", 100, 256)]
    ring = dry("pipelined_gemm", model, "--ranks=2")
    assert values(ring, "projection", "n", "k") == layer
    assert values(ring, "mode") == [("all_gather",), ("reduce_scatter",)] * 2
    narrowed = dry("pipelined_gemm", model, "mode=reduce_scatter")
    assert values(narrowed, "projection") == [("out",), ("down",)]
    forced = dry("pipelined_gemm", model, "mode=reduce_scatter", "projection=qkv", "m=64")
    assert values(forced, "mode", "m", "n") == [("reduce_scatter", 64, 1024)]
    assert len(dry("gemm", "model=none,tiny").rows) == 6
    assert "give either model or n" in refusal(dry("gemm", model, "n=8"))
    assert "projection=qkv needs a model" in refusal(dry("gemm", "projection=qkv"))


@pytest.mark.parametrize("workload", ["attention", "decode_attention", "ring_attention"])
def test_attention_takes_the_heads_that_are_not_given(dry, workload):
    names = ("heads", "kv_heads", "head_dim")
    assert values(dry(workload, "model=tiny", "batch=1"), *names) == [(8, 4, 64)]
    assert values(dry(workload, "model=tiny", "batch=1", "heads=12"), *names) == [(12, 4, 64)]


def test_moe_needs_experts_from_the_model_or_the_user(dry, config):
    names = ("hidden", "ffn", "experts", "top_k")
    assert values(dry("moe", config(**MIXTRAL, num_local_experts=6)), *names) == [(256, 96, 6, 2)]
    (dense,) = dry("moe", "model=tiny").rows
    assert dense["status"] == "skipped" and "tiny has no experts" in dense["reason"]
    assert dry("moe", "model=tiny", "experts=4", "top_k=1").rows[0]["status"] == "not_run"


def test_the_command_line_s_model_replaces_a_suite_s_shapes_and_no_more(clustermark, dry):
    suite = clustermark.suite(
        {"workload": "gemm", "m": 24, "n": [8, 16], "k": 8},
        {"workload": "attention", "seq": 40, "heads": 2, "kv_heads": 1},
        {"workload": "stream", "size": 800, "op": "copy"},
    )
    *gemms, attention, stream = (r["params"] for r in dry(suite, "model=tiny", "kv_heads=2").rows)
    assert [(it["m"], it["n"]) for it in gemms] == [(24, n) for n in (1024, 256, 1024, 256, 512)]
    assert (attention["seq"], attention["heads"], attention["kv_heads"]) == (40, 8, 2)
    assert "model" not in stream
    assert dry(suite, "model=none").rows == dry(suite).rows


def test_a_skipped_case_has_its_parameters_too(clustermark, dry):
    (row,) = dry("pipelined_gemm", "model=tiny", "projection=out", "m=1", "--ranks=2").rows
    assert (row["status"], row["metrics"]["parameters"]) == ("skipped", 6_557_952)
    table = clustermark("run", "attention", "model=llama3.1-8b", "--dry-run").out
    assert "parameters" in table and "8.03 G" in table


def test_a_case_is_known_by_its_model_s_shape_and_not_its_path(clustermark, config):
    def run(model, *options):
        small = ("gemm", "m=8", "projection=out", "cache=hot", "--samples=2", "--backend=cpu")
        return clustermark("run", *small, model, "-o", "run.h5", *options)

    assert run(config("first.json")).status == 0
    assert run(config("moved/config.json", use_cache=True), "--resume").status == 0
    edited = run(config("first.json", rms_norm_eps=1e-6), "--resume")
    assert edited.status == 2 and "cannot resume" in edited.err
    (row,) = clustermark("show", "run.h5", "--format=json").rows
    assert (row["status"], row["metrics"]["model_shape"]["hidden"]) == ("ok", 256)


def test_ranks_that_read_different_files_do_not_start(clustermark, config):
    config("0/config.json")
    config("1/config.json", intermediate_size=64)
    apart = ("bash", "-c", 'cd "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" && exec "$@"', "-")
    launcher = clustermark.command(ranks=2)[:-1]
    done = clustermark("run", "gemm", "model=.", "m=8", "--backend=cpu", prefix=(*launcher, *apart))
    assert done.status == 2 and "has other cases than rank 0" in done.err


def test_layers_cut_a_model_down_but_never_add_to_it(dry, config):
    rows = dry("train_step", config(), "layers=all,3,1", "seq=16").rows
    layer = (counted() - 2 * 100 * 256 - 256) // 3
    assert [(row["params"]["layers"], row["metrics"]["parameters"]) for row in rows] == [
        (3, counted()),
        (1, counted() - 2 * layer),
    ]
    assert "layers is 9, but tiny has only 8" in refusal(dry("train_step", "layers=9"))
    assert "needs a model" in refusal(dry("train_step", "model=none"))
