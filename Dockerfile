FROM python:3.11-slim AS build
RUN python -m venv /opt/driftline
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY models models
COPY pipeline pipeline
RUN /opt/driftline/bin/pip install --no-cache-dir .

FROM python:3.11-slim
COPY --from=build /opt/driftline /opt/driftline
RUN groupadd --gid 10001 driftline && useradd --uid 10001 --gid 10001 --no-create-home driftline
# Numba caches compiled kernels beside the code unless told otherwise, and that is read-only here.
ENV PATH=/opt/driftline/bin:$PATH \
    NUMBA_CACHE_DIR=/tmp/numba \
    PYTHONUNBUFFERED=1
# Kubernetes can check runAsNonRoot only against a number.
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["driftline"]
CMD ["--help"]
