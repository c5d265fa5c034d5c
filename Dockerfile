# Untested: see docs/scaling.md.
FROM python:3.11-slim

COPY . /tmp/qualgate
RUN pip install --no-cache-dir --constraint /tmp/qualgate/constraints.txt /tmp/qualgate \
    && install -D -m 644 /tmp/qualgate/prefect.yaml /opt/qualgate/prefect.yaml \
    && rm -r /tmp/qualgate \
    && useradd --create-home qualgate

USER qualgate
WORKDIR /home/qualgate
ENV DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS=false \
    QUALGATE_HOME=/home/qualgate/state \
    QUALGATE_CONFIG=/project/qualgate.yaml
EXPOSE 8600
CMD ["qualgate", "serve", "--host", "0.0.0.0"]
