# shellcheck shell=bash
# Sourced by the matrix scripts. Each point is one run, with a folder of its own for its artifact,
# report and log. The user's flags come last, so they override the point's.

runner=${NNTP_BENCH:-$(dirname "$(readlink -f "$0")")/../run.sh}
results=results
flags=()
failed=()

while (($#)); do
    case $1 in
    --results-dir) results=${2:?--results-dir needs a folder} && shift ;;
    --results-dir=*) results=${1#*=} ;;
    *) flags+=("$1") ;;
    esac
    shift
done
results=$results/$(basename "$0" .sh | sed 's/^run-//')_$(date -u +%Y%m%d_%H%M%S)

# The shell waits for the run to clear up. Ctrl-C reaches the run by itself, and SIGTERM is passed on.
trap 'stopped=1' INT
trap 'stopped=1; kill -TERM "${running-}" 2>/dev/null || true' TERM

# point NAME FLAGS...
point() {
    local folder=$results/$1 status=0 log
    shift
    mkdir -p "$folder"
    echo "== $folder"
    exec 3> >(tee --ignore-interrupts "$folder/run.log")
    log=$!
    "$runner" run "$@" "${flags[@]}" --results-dir "$folder" >&3 2>&1 &
    running=$!
    exec 3>&-
    wait "$running" || status=$?
    wait "$log" || true
    [[ $status != 130 && -z ${stopped-} ]] || exit 130
    ((status == 0)) || failed+=("$folder")
}

finish() {
    ((${#failed[@]})) || return 0
    printf 'This point did not pass: %s\n' "${failed[@]}" >&2
    return 1
}
