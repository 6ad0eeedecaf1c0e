#!/bin/bash
# Runs the cases under NVIDIA's compute-sanitizer. Usage: PYTHON=... compute_sanitizer.sh HARNESS
set -euo pipefail
harness=$1
tool=$(command -v compute-sanitizer || echo "${CUDA_HOME:-/usr/local/cuda}/bin/compute-sanitizer")
logs=$(mktemp -d)

# The harness answers on standard output, so reports go to files. Each check has its own process.
declare -A jobs=()
for check in memcheck:1 synccheck:3 racecheck:5; do
  name=${check%:*}
  timeout 200 "$PYTHON" -m tests.harness.check --once --every "${check#*:}" \
    "$tool" --tool "$name" --error-exitcode 1 --log-file "$logs/$name" "$harness" &
  jobs[$name]=$!
done

status=0
for name in "${!jobs[@]}"; do
  if ! wait "${jobs[$name]}"; then
    echo "compute-sanitizer $name FAILED. If it says that the device is not supported, it checked nothing."
    status=1
  fi
  tail -n 30 "$logs/$name" || true
done
exit $status
