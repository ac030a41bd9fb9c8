# From the repository's root: docker build -f deploy/Dockerfile -t mysql-crawler .
FROM python:3.11-slim-bookworm AS build
# Any of s3, parquet and browser, separated by commas.
ARG EXTRAS=s3
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY crawler crawler
COPY migrations migrations
COPY sql sql
RUN python -m venv /opt/crawler \
    && /opt/crawler/bin/pip install --no-cache-dir --constraint requirements.lock ".[$EXTRAS]"

FROM python:3.11-slim-bookworm
ARG EXTRAS=s3
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini \
    && case "$EXTRAS" in *browser*) apt-get install --yes --no-install-recommends chromium ;; esac \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /data crawler
COPY --from=build /opt/crawler /opt/crawler
ENV PATH=/opt/crawler/bin:$PATH CRAWLER_DATA_DIR=/data
USER 10001
WORKDIR /data
# tini collects the processes that a killed worker leaves behind.
ENTRYPOINT ["tini", "--", "crawler"]
