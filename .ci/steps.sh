# What .ci/run and .ci/release-check share. A step is the arguments of one call of make.
export TF_ROI_OPS_CUDA=0 TF_ROI_OPS_ISA=all

# Runs a step, and prints its output in one piece, with its times.
step() {
  local log status=0 verdict=passed TIMEFORMAT="%0R s, with %0U + %0S s of CPU"
  log=$(mktemp)
  { time eval "make --no-print-directory $1" > "$log" 2>&1 || status=$?; } 2> "$log.time"
  [ "$status" = 0 ] || verdict=FAILED
  { echo "== make $1: $verdict in $(cat "$log.time")"; cat "$log"; } > "$log.all"
  cat "$log.all"
  rm "$log" "$log.time" "$log.all"
  return "$status"
}
export -f step

# Runs the steps on standard input two at a time, as most have spells that use only one core. It
# goes on after a failure, so that one run shows them all. The libraries must have been built.
side_by_side() {
  # shellcheck disable=SC2016  # The inner shell expands it.
  MAKEFLAGS="" xargs -d '\n' -n 1 -P 2 bash -c 'step "-o build $1" || exit 1' -
}
