# Checked only statically, by tests/test_containers.py. It has never been built.
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/reach \
    && /opt/reach/bin/pip install --no-cache-dir -c /source/constraints.txt '/source[postgres]'

FROM python:3.11-slim
COPY --from=build /opt/reach /opt/reach
RUN useradd --uid 10001 --create-home reach && install -d -o reach -m 700 /data
USER reach
# A reach.toml that is mounted here is read.
WORKDIR /etc/reach
ENV PATH=/opt/reach/bin:$PATH REACH_DATA=/data REACH_SERVER__HOST=0.0.0.0
EXPOSE 8400
ENTRYPOINT ["reach"]
CMD ["api"]
