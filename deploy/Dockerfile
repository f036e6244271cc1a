# The server, the worker and beat. Build it from the top of the checkout:
#   docker build -f deploy/Dockerfile -t pacegate .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY analysis analysis
COPY deploy/android deploy/android
COPY devices devices
COPY lab lab
COPY scheduler scheduler
COPY web web
RUN python -m venv /opt/pacegate \
    && /opt/pacegate/bin/pip install --no-cache-dir --constraint constraints.txt ".[oidc,s3]"

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /var/lib/pacegate --no-create-home pacegate \
    && install --directory --owner pacegate --group pacegate --mode 700 /var/lib/pacegate
COPY --from=build /opt/pacegate /opt/pacegate
ENV PATH=/opt/pacegate/bin:$PATH PACEGATE_HOME=/var/lib/pacegate PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /var/lib/pacegate
VOLUME /var/lib/pacegate
EXPOSE 8000
CMD ["pacegate", "serve", "--host", "0.0.0.0", "--port", "8000"]
