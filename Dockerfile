FROM python:3.11-slim AS base
# Numba's cache is keyed by the CPU's model and features. Naming them lets every machine load the same kernels.
ARG CPU=generic
ENV PATH=/opt/driftline/bin:$PATH \
    NUMBA_CPU_NAME=$CPU \
    NUMBA_CPU_FEATURES="" \
    NUMBA_CACHE_DIR=/tmp/kernels \
    PYTHONUNBUFFERED=1

FROM base AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY models models
COPY pipeline pipeline
RUN python -m venv --without-pip /opt/driftline && pip --python /opt/driftline/bin/python install --no-cache-dir .
# Parts of the dependencies that nothing here loads.
RUN find /opt/driftline \( -path '*/num*/tests' -o -path '*/pyarrow/include' -o -path '*/pyarrow/*flight*' \) \
    -prune -exec rm -r {} +
COPY image image
RUN NUMBA_CACHE_DIR=/opt/driftline/kernels python image/compile_kernels.py
RUN install -m 755 image/with-kernels /opt/driftline/bin

FROM base
# The same path as in the build: it is a part of the cache's key too.
COPY --from=build /opt/driftline /opt/driftline
RUN groupadd --gid 10001 driftline && useradd --uid 10001 --gid 10001 --no-create-home driftline
# Kubernetes can check runAsNonRoot only against a number.
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["with-kernels", "driftline"]
CMD ["--help"]
