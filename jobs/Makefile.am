nobase_dist_pkgdata_DATA += jobs/peaks.yaml jobs/run-suite.sbatch \
	jobs/suites/collectives.yaml jobs/suites/device.yaml jobs/suites/overlap.yaml \
	jobs/suites/quick.yaml
