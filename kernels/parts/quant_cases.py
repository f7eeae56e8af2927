OWN = {"quant_gemm": {"bits": 4, "group_size": 32, "m": 5, "cuda": {"k": 72}}}


def can_run(row):
    return (row["params"]["dtype"] == "fp32") == (row["backend"] == "cpu")
