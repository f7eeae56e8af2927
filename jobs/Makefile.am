nobase_dist_pkgdata_DATA += jobs/peaks.yaml \
	jobs/minimal.sbatch jobs/pyxis.sbatch jobs/run-suite.sbatch jobs/steps.sbatch \
	jobs/suites/collectives.yaml jobs/suites/device.yaml jobs/suites/overlap.yaml \
	jobs/suites/fabric.yaml jobs/suites/gemm-search.yaml jobs/suites/kernels.yaml \
	jobs/suites/peaks.yaml jobs/suites/quick.yaml jobs/suites/scaling.yaml \
	jobs/suites/training.yaml
