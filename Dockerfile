# The controller as an image, for a host whose system or architecture differs from its engine's.
# compose/controller.yaml shows how to run it.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin nntp-bench

# Its apt makes the clients' images where no registry can be reached.
FROM ${BASE_IMAGE}
COPY --from=build /source/target/release/nntp-bench /usr/local/bin/nntp-bench
ENTRYPOINT ["nntp-bench"]
