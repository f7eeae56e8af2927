nobase_dist_pkgdata_DATA += analysis/launch.py \
	analysis/clustermark/__init__.py analysis/clustermark/__main__.py \
	analysis/clustermark/_cli.py analysis/clustermark/_errors.py analysis/clustermark/_hdf5.py \
	analysis/clustermark/_files.py analysis/clustermark/_help.py \
	analysis/clustermark/_output.py analysis/clustermark/_results.py \
	analysis/clustermark/_words.py analysis/clustermark/py.typed \
	analysis/clustermark/_plots/__init__.py analysis/clustermark/_plots/curves.py \
	analysis/clustermark/_plots/power.py analysis/clustermark/_plots/ranks.py \
	analysis/clustermark/_plots/pairs.py analysis/clustermark/_plots/style.py \
	analysis/clustermark/_report/fabric.py \
	analysis/clustermark/_report/__init__.py analysis/clustermark/_report/figures.py \
	analysis/clustermark/_report/grid.py analysis/clustermark/_report/notices.py \
	analysis/clustermark/_report/page.css analysis/clustermark/_report/page.html \
	analysis/clustermark/_report/page.py analysis/clustermark/_report/system.py \
	analysis/clustermark/_report/table.py analysis/clustermark/_report/imports.py

# Figures, their export, and the rest of a run's report.
nobase_dist_pkgdata_DATA += analysis/clustermark/_export.py analysis/clustermark/_plots/chart.py \
	analysis/clustermark/_plots/axes.py analysis/clustermark/_plots/catalogue.py \
	analysis/clustermark/_plots/energy.py analysis/clustermark/_plots/groups.py \
	analysis/clustermark/_plots/names.py analysis/clustermark/_plots/overlap.py \
	analysis/clustermark/_plots/public.py analysis/clustermark/_plots/roofline.py \
	analysis/clustermark/_plots/soak.py analysis/clustermark/_plots/swing.py \
	analysis/clustermark/_plots/traces.py analysis/clustermark/_report/energy.py \
	analysis/clustermark/_report/headline.py analysis/clustermark/_report/health.py \
	analysis/clustermark/_report/opening.html analysis/clustermark/_report/verdict.py
FIGURE_TESTS = tests/analysis/test_browser.py tests/analysis/test_plots.py
TESTS += $(FIGURE_TESTS)
EXTRA_DIST += $(FIGURE_TESTS) tests/browser.py tests/showcase.py tests/bench/report.py

# The library, and the verbs.
nobase_dist_pkgdata_DATA += analysis/clustermark/_records.py analysis/clustermark/_library.py \
	analysis/clustermark/_frames.py analysis/clustermark/plots.py \
	analysis/clustermark/_verbs/__init__.py analysis/clustermark/_verbs/report.py

# `judge`'s ranking.
nobase_dist_pkgdata_DATA += analysis/clustermark/_candidates.py \
	analysis/clustermark/_report/ranking.html analysis/clustermark/_report/ranking.py

# `compare` and `trace`.
nobase_dist_pkgdata_DATA += analysis/clustermark/_lists.py analysis/clustermark/_verbs/compare.py \
	analysis/clustermark/_compare/__init__.py analysis/clustermark/_compare/changes.py \
	analysis/clustermark/_compare/comparison.py analysis/clustermark/_compare/devices.py \
	analysis/clustermark/_compare/intervals.py analysis/clustermark/_compare/matching.py \
	analysis/clustermark/_compare/printing.py analysis/clustermark/_verbs/trace.py \
	analysis/clustermark/_trace/__init__.py analysis/clustermark/_trace/cases.py \
	analysis/clustermark/_trace/events.py analysis/clustermark/_trace/selection.py \
	analysis/clustermark/_trace/timeline.py

# `scaling`, and a study's report.
nobase_dist_pkgdata_DATA += analysis/clustermark/_plots/scaling_axes.py \
	analysis/clustermark/_plots/scaling_costs.py analysis/clustermark/_plots/scaling_fit.py \
	analysis/clustermark/_scaling/__init__.py analysis/clustermark/_scaling/analysis.py \
	analysis/clustermark/_scaling/cautions.py analysis/clustermark/_scaling/cells.py \
	analysis/clustermark/_scaling/charts.py analysis/clustermark/_scaling/curves.py \
	analysis/clustermark/_scaling/drop.py analysis/clustermark/_scaling/fit.py \
	analysis/clustermark/_scaling/forecast.py analysis/clustermark/_scaling/grouping.py \
	analysis/clustermark/_scaling/inputs.py analysis/clustermark/_scaling/options.py \
	analysis/clustermark/_scaling/public.py analysis/clustermark/_scaling/public_plots.py \
	analysis/clustermark/_scaling/readings.py analysis/clustermark/_scaling/statistics.py \
	analysis/clustermark/_scaling/tables.py analysis/clustermark/_scaling/text.py \
	analysis/clustermark/_verbs/scaling.py analysis/clustermark/_study.py \
	analysis/clustermark/_plots/scaling.py analysis/clustermark/_report/parts.html \
	analysis/clustermark/_report/study.html analysis/clustermark/_report/study.py

# A step's figures and its schedule.
nobase_dist_pkgdata_DATA += \
	analysis/clustermark/_timeline.py \
	analysis/clustermark/_plots/timeline.py analysis/clustermark/_plots/schedule.py \
	analysis/clustermark/_report/steps.py \
	analysis/clustermark/_trace/tasks.py

TESTS += tests/analysis/test_report.py
LIBRARY_TESTS = tests/analysis/test_library.py tests/analysis/test_compare.py \
	tests/analysis/test_trace.py
TESTS += $(LIBRARY_TESTS)
EXTRA_DIST += $(LIBRARY_TESTS) tests/synthetic.py tests/compare_rates.py tests/in_process.py \
	tests/pip-install pyproject.toml analysis/LICENSE analysis/root_backend.py
nobase_dist_doc_DATA += docs/analysis.md docs/compare.md docs/pairs.png docs/report.md docs/trace.md

EXTRA_DIST += analysis/pyproject.toml tests/analysis/test_report.py
