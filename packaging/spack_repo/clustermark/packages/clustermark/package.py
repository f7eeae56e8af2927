import os

from spack.package import conflicts, depends_on, license, variant, version
from spack_repo.builtin.build_systems.autotools import AutotoolsPackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Clustermark(AutotoolsPackage, CudaPackage):
    """A benchmark suite for GPU clusters: kernels, collectives, and training and inference steps,
    with every result verified."""

    # The tarball of `make dist`, in the current folder or a mirror. Each has its own checksum.
    url = f"file://{os.getcwd()}/clustermark-0.1.0.tar.gz"
    manual_download = True

    license("BSD-3-Clause")

    version("0.1.0")

    variant("nccl", default=True, when="+cuda", description="Collectives between GPUs")
    variant("cudnn", default=False, when="+cuda", description="cuDNN's attention")
    variant("hwloc", default=True, description="Bind ranks near their GPUs")
    variant("analysis", default=True, description="The report, scaling, compare and trace verbs")

    depends_on("c", type="build")
    depends_on("cxx", type="build", when="+cuda")
    depends_on("pkgconfig", type="build")

    depends_on("mpi@3:")
    depends_on("hdf5@1.10:")
    # Spack's default has one thread, and would measure one core of a rank's.
    depends_on("openblas threads=pthreads")
    depends_on("libyaml")
    depends_on("jansson")
    depends_on("hwloc@2.1:", when="+hwloc")
    depends_on("cuda@12:13", when="+cuda")
    depends_on("nccl@2.18:", when="+nccl")
    depends_on("cudnn@9.13.1:9", when="+cudnn")

    depends_on("python@3.9:", type=("build", "run"), when="+analysis")
    for library in (
        "h5py@3.6:",
        "jinja2@3:",
        "matplotlib@3.6:",
        "numpy@1.21:",
        "pandas@1.5:",
        "scipy@1.8:",
    ):
        depends_on(f"py-{library}", type=("build", "run"), when="+analysis")

    for arch in CudaPackage.cuda_arch_values:
        if int(arch.rstrip("af")) < 80:
            conflicts(f"cuda_arch={arch}", when="+cuda", msg="the oldest GPU is the A100 (80)")
        else:
            depends_on(f"nccl cuda_arch={arch}", when=f"+nccl cuda_arch={arch}")

    def configure_args(self):
        spec = self.spec
        args = [f"MPICC={spec['mpi'].mpicc}", "--without-cmocka", *self.with_or_without("hwloc")]
        for name in ("cuda", "nccl", "cudnn"):
            wanted = spec.satisfies(f"+{name}")
            args.append(f"--with-{name}={spec[name].prefix}" if wanted else f"--without-{name}")
        if spec.satisfies("+cuda") and not spec.satisfies("cuda_arch=none"):
            args.append("--with-cuda-arch=" + ",".join(spec.variants["cuda_arch"].value))
        if spec.satisfies("+analysis"):
            args.append(f"PYTHON={spec['python'].command.path}")
        return args
