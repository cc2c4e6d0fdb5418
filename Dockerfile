# FuzzPilot with AFL++ and its compilers. docs/start.md shows how to build and run the image.

FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN scripts/build-deb.sh -o /packages

FROM debian:bookworm-slim
COPY --from=build /packages /packages
# gdb, git and llvm are for fpctl triage, commits and cover, and bubblewrap and unzip for fpctl launch.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        /packages/*.deb bubblewrap build-essential ca-certificates clang gdb git libclang-rt-dev llvm unzip \
    && rm -rf /packages /var/lib/apt/lists/*
# The user that --user names has no home, and fpctl unpacks its library into a cache folder.
ENV XDG_CACHE_HOME=/tmp/cache
WORKDIR /project
ENTRYPOINT ["fpctl"]
CMD ["--help"]
