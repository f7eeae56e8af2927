dist_doc_DATA = LICENSE README.md
nobase_dist_doc_DATA = \
	docs/acceptance.md docs/adding-a-workload.md docs/analysis.md docs/architecture.md \
	docs/attention.md docs/audit.md docs/building.md docs/check.md docs/collectives.md \
	docs/compare.md docs/context.md docs/criteria.md docs/decode-attention.md docs/device.md \
	docs/emulator-libraries.md docs/emulator.md docs/fabric.md docs/file-format.md docs/files.md \
	docs/gates.md docs/gemm.md docs/gpu-check.md docs/health.md docs/inference.md docs/judge.md \
	docs/launch.md docs/memory-bound.md docs/method.md docs/models.md docs/moe.md docs/nccl-tests.md \
	docs/offload.md docs/packaging.md docs/pairs.png docs/parameters.md docs/performance.md \
	docs/pipeline.md docs/plugins.md docs/power.md docs/quant-gemm.md docs/report.md \
	docs/scaling-analysis.md docs/scaling.md docs/slurm.md docs/summa.md docs/terms.md \
	docs/testing.md docs/timeline.md docs/trace.md docs/training.md docs/usage.md docs/verdict.md \
	docs/workloads.md
