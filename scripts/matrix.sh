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

# Without this the shell would die at once, and leave the run to clear up behind the prompt.
trap 'stopped=1' INT TERM

# point NAME FLAGS...
point() {
    local folder=$results/$1 status=0
    shift
    mkdir -p "$folder"
    echo "== $folder"
    "$runner" run "$@" "${flags[@]}" --results-dir "$folder" 2>&1 | tee --ignore-interrupts "$folder/run.log" || status=$?
    [[ $status != 130 && -z ${stopped-} ]] || exit 130
    ((status == 0)) || failed+=("$folder")
}

finish() {
    ((${#failed[@]})) || return 0
    printf 'This point did not pass: %s\n' "${failed[@]}" >&2
    return 1
}
