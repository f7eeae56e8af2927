nobase_dist_pkgdata_DATA += analysis/launch.py

nobase_dist_pkgdata_DATA += \
	analysis/clustermark/__init__.py analysis/clustermark/__main__.py \
	analysis/clustermark/_candidates.py analysis/clustermark/_case.py analysis/clustermark/_cli.py \
	analysis/clustermark/_errors.py analysis/clustermark/_export.py analysis/clustermark/_files.py \
	analysis/clustermark/_frames.py analysis/clustermark/_groups.py analysis/clustermark/_hdf5.py \
	analysis/clustermark/_help.py analysis/clustermark/_library.py \
	analysis/clustermark/_lists.py analysis/clustermark/_output.py \
	analysis/clustermark/_records.py analysis/clustermark/_results.py \
	analysis/clustermark/_sizes.py analysis/clustermark/_study.py analysis/clustermark/_timeline.py \
	analysis/clustermark/_words.py analysis/clustermark/plots.py analysis/clustermark/py.typed

nobase_dist_pkgdata_DATA += \
	analysis/clustermark/_compare/__init__.py analysis/clustermark/_compare/changes.py \
	analysis/clustermark/_compare/comparison.py analysis/clustermark/_compare/devices.py \
	analysis/clustermark/_compare/intervals.py analysis/clustermark/_compare/matching.py \
	analysis/clustermark/_compare/printing.py

nobase_dist_pkgdata_DATA += \
	analysis/clustermark/_plots/__init__.py analysis/clustermark/_plots/axes.py \
	analysis/clustermark/_plots/catalogue.py analysis/clustermark/_plots/chart.py \
	analysis/clustermark/_plots/curves.py analysis/clustermark/_plots/energy.py \
	analysis/clustermark/_plots/groups.py analysis/clustermark/_plots/names.py \
	analysis/clustermark/_plots/overlap.py analysis/clustermark/_plots/pairs.py \
	analysis/clustermark/_plots/power.py analysis/clustermark/_plots/public.py \
	analysis/clustermark/_plots/ranks.py analysis/clustermark/_plots/roofline.py \
	analysis/clustermark/_plots/scaling.py analysis/clustermark/_plots/scaling_axes.py \
	analysis/clustermark/_plots/scaling_costs.py analysis/clustermark/_plots/scaling_fit.py \
	analysis/clustermark/_plots/schedule.py analysis/clustermark/_plots/soak.py \
	analysis/clustermark/_plots/style.py analysis/clustermark/_plots/swing.py \
	analysis/clustermark/_plots/timeline.py analysis/clustermark/_plots/traces.py

nobase_dist_pkgdata_DATA += \
	analysis/clustermark/_report/__init__.py analysis/clustermark/_report/energy.py \
	analysis/clustermark/_report/fabric.py analysis/clustermark/_report/figures.py \
	analysis/clustermark/_report/grid.py analysis/clustermark/_report/headline.py \
	analysis/clustermark/_report/health.py analysis/clustermark/_report/imports.py \
	analysis/clustermark/_report/notices.py analysis/clustermark/_report/opening.html \
	analysis/clustermark/_report/page.css analysis/clustermark/_report/page.html \
	analysis/clustermark/_report/page.py analysis/clustermark/_report/parts.html \
	analysis/clustermark/_report/ranking.html analysis/clustermark/_report/ranking.py \
	analysis/clustermark/_report/steps.py analysis/clustermark/_report/study.html \
	analysis/clustermark/_report/study.py analysis/clustermark/_report/system.py \
	analysis/clustermark/_report/table.py analysis/clustermark/_report/verdict.py

nobase_dist_pkgdata_DATA += \
	analysis/clustermark/_scaling/__init__.py analysis/clustermark/_scaling/analysis.py \
	analysis/clustermark/_scaling/cautions.py analysis/clustermark/_scaling/cells.py \
	analysis/clustermark/_scaling/charts.py analysis/clustermark/_scaling/curves.py \
	analysis/clustermark/_scaling/drop.py analysis/clustermark/_scaling/fit.py \
	analysis/clustermark/_scaling/forecast.py analysis/clustermark/_scaling/grouping.py \
	analysis/clustermark/_scaling/inputs.py analysis/clustermark/_scaling/options.py \
	analysis/clustermark/_scaling/public.py analysis/clustermark/_scaling/public_plots.py \
	analysis/clustermark/_scaling/readings.py analysis/clustermark/_scaling/statistics.py \
	analysis/clustermark/_scaling/tables.py analysis/clustermark/_scaling/text.py

nobase_dist_pkgdata_DATA += \
	analysis/clustermark/_trace/__init__.py analysis/clustermark/_trace/cases.py \
	analysis/clustermark/_trace/events.py analysis/clustermark/_trace/selection.py \
	analysis/clustermark/_trace/tasks.py analysis/clustermark/_trace/timeline.py

nobase_dist_pkgdata_DATA += \
	analysis/clustermark/_verbs/__init__.py analysis/clustermark/_verbs/compare.py \
	analysis/clustermark/_verbs/exporting.py \
	analysis/clustermark/_verbs/report.py analysis/clustermark/_verbs/scaling.py \
	analysis/clustermark/_verbs/trace.py

EXTRA_DIST += pyproject.toml analysis/pyproject.toml analysis/LICENSE analysis/root_backend.py

ANALYSIS_TESTS = tests/analysis/test_browser.py tests/analysis/test_compare.py \
	tests/analysis/test_library.py tests/analysis/test_plots.py tests/analysis/test_report.py \
	tests/analysis/test_trace.py
TESTS += $(ANALYSIS_TESTS)
EXTRA_DIST += $(ANALYSIS_TESTS) tests/bench/report.py tests/browser.py tests/compare_rates.py \
	tests/in_process.py tests/pip-install tests/showcase.py tests/synthetic.py
