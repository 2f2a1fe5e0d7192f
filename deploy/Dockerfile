# A worker for every runner, and the driver too. From the checkout: docker build -f deploy/Dockerfile -t webtext .
ARG BEAM_VERSION=2.79.0
FROM apache/beam_python3.11_sdk:${BEAM_VERSION} AS beam

FROM python:3.11-slim
RUN pip install --no-cache-dir uv
WORKDIR /opt/webtext
COPY . .
ENV UV_PROJECT_ENVIRONMENT=/opt/venv PATH=/opt/venv/bin:$PATH
RUN uv sync --locked --no-dev --no-editable --no-cache --extra dask --extra s3 --extra gcp && uv pip install --python /opt/venv pip

# The demo compiles the kernels and caches the vocabulary, so that no worker has to.
RUN webtext demo /tmp/demo && rm -r /tmp/demo

COPY --from=beam /opt/apache/beam /opt/apache/beam
ENV RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
WORKDIR /data
ENTRYPOINT ["/opt/apache/beam/boot"]
