"""The one calculation behind the verb `scaling`, a study's page and `clustermark.scaling`.

It runs from `inputs` (paths to trials) through `readings` (a trial's cases) to `curves`, which
`analysis` completes. `tables`, `text` and `charts` only present what that found.
"""
