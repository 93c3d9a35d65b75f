# Build from the top of the checkout: docker build -f docker/Dockerfile -t fedflow .
# BASE is any Debian or Ubuntu image whose `python` is 3.11 or later and has venv.
ARG BASE=docker.io/library/python:3.13-slim

FROM $BASE AS build
RUN apt-get update && apt-get install -y --no-install-recommends tini
WORKDIR /source
COPY pyproject.toml README.md ./
COPY conf conf
COPY migrations migrations
COPY fedflow fedflow
COPY docker/set_up.py /opt/fedflow/
# The site cannot write bytecode here, so it is compiled now, once the libraries' own tests are gone.
RUN python -m venv /opt/fedflow \
    && /opt/fedflow/bin/pip install --no-cache-dir --no-compile . \
    && cd /opt/fedflow/lib/python3*/site-packages \
    && find scipy sklearn pyarrow -type d -name tests -prune -exec rm -r {} + \
    && rm -r pyarrow/include \
    && /opt/fedflow/bin/python -m compileall -q . \
    && ln -s "$PWD/fedflow/_bundled/conf" /opt/fedflow/conf \
    && chmod -R a+rX /opt/fedflow

FROM $BASE
# /exchange is for a volume of files that pass in or out, such as cards and backups.
RUN useradd --uid 10001 --create-home fedflow && install -d -o fedflow -g fedflow -m 700 /var/lib/fedflow /exchange
COPY --from=build /usr/bin/tini /usr/bin/tini
COPY --from=build /opt/fedflow /opt/fedflow
ENV PATH=/opt/fedflow/bin:$PATH FEDFLOW_HOME=/var/lib/fedflow
USER 10001
WORKDIR /opt/fedflow
VOLUME /var/lib/fedflow
# `status` fails unless the site can take jobs, as /readyz does, and finds the port and the certificate by itself.
HEALTHCHECK --interval=30s --timeout=20s --start-period=60s CMD ["fedflow", "status"]
# Attempts outlive their parents, so process 1 must reap them. tini also passes SIGTERM on to the server.
ENTRYPOINT ["tini", "--", "fedflow"]
CMD ["server"]
