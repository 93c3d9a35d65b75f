# Build from the top of the checkout: docker build -f docker/Dockerfile -t fedflow .
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY conf conf
COPY migrations migrations
COPY fedflow fedflow
RUN python -m venv /opt/fedflow && /opt/fedflow/bin/pip install --no-cache-dir .

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home fedflow && install -d -o fedflow -g fedflow -m 700 /var/lib/fedflow
COPY --from=build /opt/fedflow /opt/fedflow
ENV PATH=/opt/fedflow/bin:$PATH FEDFLOW_HOME=/var/lib/fedflow
USER 10001
WORKDIR /var/lib/fedflow
VOLUME /var/lib/fedflow
# `status` finds the port and the certificate in the home, and fails unless the site can take jobs.
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["fedflow", "status"]
ENTRYPOINT ["fedflow"]
CMD ["server"]
