# Holds everything against its peers alone: `clustermark check --criteria peers`. It is for GPUs
# whose speed is lowered on purpose, or means nothing. The verdict notes that the ranges were set aside.
model_ranges: false
