"""`compare`: what became slower or faster between two sets of runs. See docs/compare.md."""
