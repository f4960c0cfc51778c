# One image for every command. The tests do not build it.
FROM python:3.13-slim-trixie AS build
COPY . /source
RUN python -m venv /opt/webkeep \
 && /opt/webkeep/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[cluster]"

FROM python:3.13-slim-trixie
RUN apt-get update \
 && apt-get install --yes --no-install-recommends chromium-headless-shell fonts-noto-core tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home webkeep \
 && install --directory --owner webkeep /warcs
COPY --from=build /opt/webkeep /opt/webkeep
ENV PATH=/opt/webkeep/bin:$PATH
USER webkeep
WORKDIR /home/webkeep
# tini reaps the browser's processes.
ENTRYPOINT ["tini", "--", "webkeep"]
CMD ["worker"]
