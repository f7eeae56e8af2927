# An image for pyxis and Apptainer; see docs/packaging.md. Build it from the top of the source tree.
# One stage: `judge` and plug-ins need the compilers when they run. The base brings NCCL.
ARG BASE=nvidia/cuda:13.0.1-devel-ubuntu24.04
FROM ${BASE}

# NCCL loads libibverbs as it starts, and without it or its providers uses TCP.
# This Open MPI is linked to PMIx, so `srun --mpi=pmix` can start it.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        autoconf automake g++ make pkg-config \
        libopenmpi-dev openmpi-bin libpmix-dev \
        ibverbs-providers ibverbs-utils libibverbs1 librdmacm1 \
        libhdf5-dev libhwloc-dev libjansson-dev libopenblas-dev libyaml-dev \
        python3-h5py python3-jinja2 python3-matplotlib python3-pandas python3-scipy \
    && rm -rf /var/lib/apt/lists/*

ARG CONFIGURE="--with-cuda --with-nccl"
COPY . /usr/src/clustermark
RUN mkdir /usr/src/build && cd /usr/src/build \
    && autoreconf -fi ../clustermark \
    && ../clustermark/configure --prefix=/usr/local --with-hwloc PYTHON=/usr/bin/python3 ${CONFIGURE} \
    && make -j"$(nproc)" \
    && make install \
    && cd / && rm -rf /usr/src/build \
    && ldconfig

# The host's PMIx may be of another version, whose shared-memory store this one cannot read.
ENV PMIX_MCA_gds=hash
# The base's entry point would print its banner on every rank.
ENTRYPOINT []
CMD ["clustermark", "--help"]
