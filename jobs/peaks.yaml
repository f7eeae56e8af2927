# Peak rates of devices: dense, in TFLOP/s; fp64 is the tensor-core rate where there is one.
# mxfp8 has the datasheet's rate for fp8, and nvfp4 that for fp4.
#
# `name` is a shell pattern for the name that the driver reports. With `units` (multiprocessors, or
# a CPU rank's threads) an entry holds for that count only, so a slice of a GPU does not match.
# A GPU's memory bandwidth comes from its own clock and bus width; `memory_gb_per_s` serves where it
# reports none. To add a device, give a file of this form to `clustermark run --peaks`.
#
# The figures are from NVIDIA's datasheets, at second hand: each `source` says through whom.
devices:
  - name: "*A100*40GB*"
    units: 108
    tflops: {fp64: 19.5, fp32: 19.5, tf32: 156, fp16: 312, bf16: 312, int8: 624}
    memory_gb_per_s: 1555
    source: &transcribed NVIDIA's datasheet, as transcribed in stas00/ml-engineering and KernelBench
  - name: "*A100*80GB*PCIe"
    units: 108
    tflops: {fp64: 19.5, fp32: 19.5, tf32: 156, fp16: 312, bf16: 312, int8: 624}
    memory_gb_per_s: 1935
    source: *transcribed
  - name: "*A100*SXM*80GB"
    units: 108
    tflops: {fp64: 19.5, fp32: 19.5, tf32: 156, fp16: 312, bf16: 312, int8: 624}
    memory_gb_per_s: 2000
    source: *transcribed
  - name: "*H100 80GB HBM3"
    units: 132
    tflops: {fp64: 67, fp32: 67, tf32: 494.5, fp16: 989, bf16: 989,
             fp8_e4m3: 1979, fp8_e5m2: 1979, int8: 1979}
    memory_gb_per_s: 3350
    source: *transcribed
  - name: "*H100 PCIe"
    units: 114
    tflops: {fp64: 51, fp32: 51, tf32: 378, fp16: 756, bf16: 756,
             fp8_e4m3: 1513, fp8_e5m2: 1513, int8: 1513}
    memory_gb_per_s: 2000
    source: NVIDIA's datasheet, as transcribed in stas00/ml-engineering and KernelBench; fp64 unconfirmed
  - name: "*H100 NVL"
    units: 132
    tflops: {fp64: 60, fp32: 60, tf32: 417.5, fp16: 835, bf16: 835,
             fp8_e4m3: 1670, fp8_e5m2: 1670, int8: 1670}
    memory_gb_per_s: 3900
    source: NVIDIA's datasheet, as transcribed on third-party pages
  - name: "NVIDIA H200"
    units: 132
    tflops: {fp64: 67, fp32: 67, tf32: 494.5, fp16: 989, bf16: 989,
             fp8_e4m3: 1979, fp8_e5m2: 1979, int8: 1979}
    memory_gb_per_s: 4800
    source: NVIDIA's datasheet, as transcribed in stas00/ml-engineering; fp64 unconfirmed
  # Its memory comes in two speeds under one name.
  - name: "*GH200*"
    units: 132
    tflops: {fp64: 67, fp32: 67, tf32: 494.5, fp16: 989, bf16: 989,
             fp8_e4m3: 1979, fp8_e5m2: 1979, int8: 1979}
    source: NVIDIA's datasheet, as transcribed in stas00/ml-engineering; fp64 unconfirmed
  - name: "*L40S"
    units: 142
    tflops: {fp32: 91.6, tf32: 183, fp16: 362, bf16: 362,
             fp8_e4m3: 733, fp8_e5m2: 733, int8: 733}
    memory_gb_per_s: 864
    source: *transcribed
  - name: "NVIDIA B200"
    units: 148
    tflops: {fp64: 37, fp32: 75, tf32: 1125, fp16: 2250, bf16: 2250,
             fp8_e4m3: 4500, fp8_e5m2: 4500, int8: 4500, mxfp8: 4500, nvfp4: 9000}
    memory_gb_per_s: 7700
    source: NVIDIA's datasheet, as transcribed in stas00/ml-engineering; fp64 and fp32 from third-party pages
  - name: "NVIDIA GB200"
    units: 152
    tflops: {fp64: 40, fp32: 80, tf32: 1250, fp16: 2500, bf16: 2500,
             fp8_e4m3: 5000, fp8_e5m2: 5000, int8: 5000, mxfp8: 5000, nvfp4: 10000}
    memory_gb_per_s: 8000
    source: NVIDIA's datasheet, as transcribed in stas00/ml-engineering; NVIDIA's dgxc-benchmarking has 2% less for bf16, fp8 and fp4
