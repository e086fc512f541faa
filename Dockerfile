FROM python:3.14-slim AS base
# Where openTSNE is compiled from source, it links to the system's OpenMP library.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -r /var/lib/apt/lists/*


FROM base AS build
# openTSNE has no wheel for Linux on arm64, and compiles itself for the processor it is built on.
# The compiler stays behind in this stage.
RUN apt-get update && apt-get install --yes --no-install-recommends g++

# The gateway needs no extras; the worker is built with EXTRAS=all.
ARG EXTRAS=""

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt uv \
    && uv venv --no-managed-python /opt/drmap \
    && uv pip install --python /opt/drmap --no-cache --compile-bytecode --torch-backend cpu \
        --constraint /src/constraints.txt "/src${EXTRAS:+[$EXTRAS]}"


FROM base
RUN useradd --create-home --uid 1000 drmap
COPY --from=build /opt/drmap /opt/drmap
ENV PATH=/opt/drmap/bin:$PATH

USER drmap
WORKDIR /home/drmap
ENV NUMBA_CACHE_DIR=/home/drmap/.cache/numba PYTHONUNBUFFERED=1
# As `drmap serve` sets them: freed buffers are kept for the next call.
ENV MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=67108864
# Compiled here, a new container is ready in seconds.
RUN python -c "from drcore.warmup import warm_up; warm_up()"

EXPOSE 8000
CMD ["drmap", "api", "--host", "0.0.0.0"]
