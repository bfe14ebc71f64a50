# The HTTP API. See docs/deployment.md.
FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/faceverify && /opt/faceverify/bin/pip install --no-cache-dir "/source[server,postgres]"

FROM python:3.12-slim
COPY --from=build /opt/faceverify /opt/faceverify
COPY docker/health.py /opt/faceverify/health.py
RUN useradd --uid 10001 --no-create-home faceverify && install -d -o faceverify -m 700 /data
ENV PATH=/opt/faceverify/bin:$PATH FACEVERIFY_GALLERY=/data/gallery.db FACEVERIFY_MODELS=/data/models
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "/opt/faceverify/health.py"]
ENTRYPOINT ["faceverify", "serve", "--host", "0.0.0.0"]
