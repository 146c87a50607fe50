# Any base with Python 3.11 to 3.14, venv and glibc 2.28 or newer will do.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
# Such as [mujoco,onnx]
ARG EXTRAS=""
COPY setup.cfg pyproject.toml README.md LICENSE /source/
COPY es_controller /source/es_controller
RUN python3 -m venv /opt/es && /opt/es/bin/pip install --no-cache-dir "/source${EXTRAS}"
# Box2D has no wheel for Arm or for Python 3.14, so there it is built. That step needs a base with apt.
RUN /opt/es/bin/python -c "import Box2D" 2>/dev/null \
    || (apt-get update && apt-get install --yes --no-install-recommends g++ swig \
        && /opt/es/bin/pip install --no-cache-dir "/source[box2d]")

FROM ${BASE}
COPY --from=build /opt/es /opt/es
ENV PATH=/opt/es/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/es-controller \
    MPLCONFIGDIR=/var/cache/es-controller/matplotlib \
    PYTHONUNBUFFERED=1
# A tiny run fills the caches. They stay writable for any user: another CPU model compiles again.
RUN useradd --create-home --uid 1000 es \
    && install -d -o es -g es /work \
    && es-train car_racing --workers 1 --max-generations 1 --eval-episodes 1 --test-episodes 0 --out /tmp/run \
    && rm -r /tmp/run \
    && chmod -R a+rwX /var/cache/es-controller
ARG RUN_AS=1000
USER ${RUN_AS}
WORKDIR /work
# In exec form and with no init in between, so that signals reach the trainer.
ENTRYPOINT ["python", "-P", "-m", "es_controller.cli.container"]
CMD ["--help"]
