# The controller itself in a container. README.md in this folder says how to use it.
services:
  controller:
    image: ${NNTP_BENCH_IMAGE:-nntp-bench}
    build: ..
    command: [run]
    environment:
      # It joins each leg's network, and dials the client there.
      API_TRANSPORT: network
      XDG_CACHE_HOME: /cache
    # The profiler reads the clients' /proc entries and cgroups.
    pid: host
    cap_add: [SYS_PTRACE]
    volumes:
      - /sys/fs/cgroup:/host/cgroup:ro
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - ${RESULTS_DIR:-../results}:/results
      - cache:/cache

volumes:
  cache:
