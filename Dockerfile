FROM python:3.11-slim

# The gateway needs no extras; the worker is built with EXTRAS=all.
ARG EXTRAS=""

RUN useradd --create-home --uid 1000 drmap
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt uv \
    && uv pip install --system --no-cache --compile-bytecode --torch-backend cpu \
        --constraint /src/constraints.txt "/src${EXTRAS:+[$EXTRAS]}" \
    && rm -r /src

USER drmap
WORKDIR /home/drmap
ENV NUMBA_CACHE_DIR=/home/drmap/.cache/numba PYTHONUNBUFFERED=1
# As `drmap serve` sets them: freed buffers are kept for the next call.
ENV MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=67108864
# Compiled here, a new container is ready in seconds.
RUN python -c "from drcore.warmup import warm_up; warm_up()"

EXPOSE 8000
CMD ["drmap", "api", "--host", "0.0.0.0"]
