# shellcheck shell=bash disable=SC2154 # gpu-check sets the variables.
# The steps of gpu-check. Each calls `attempt` at most once, and ends in `conclude`.

readonly CANNOT_RUN=77 # torch_rates.py's exit status

last_words() {
    local line
    line=$(tail -n +2 "$folder/$step.log" | tail -n 1)
    echo "${line:-exit status $status}"
}

is_emulated() {
    [[ ${gpus[0],,} == *emulated* ]]
}

# Usage: set_run_command SUITE
set_run_command() {
    run=("$root/bin/clustermark" run "$root/share/gpu-check/$1.yaml" --backend cuda --format json
        --output "$folder/$step.h5")
}

attempt_cases() {
    attempt "$folder/$step.json" "$root/libexec/launch" "$@"
}

# Usage: judge_cases WHERE
# The exit status is not enough, since it is 0 when only some cases are skipped.
judge_cases() {
    local row cases=0 ok=0 skipped=0 lacking=0 first=''
    local fields='"workload": "([^"]*)".*"status": "([a-z_]*)", "reason": "?(.*[^"])"?, "source"'
    # Cases that this number or model of GPUs, or these libraries, rule out.
    local impossible="a hypercube's ranks are a power of two|NCCL reduces fp8 only on"
    impossible+="|it needs at least 4 ranks|multiples? of 8|compute capability|(CUDA|cuBLASLt) 12\.[48]"
    impossible+="|this build has no cuDNN|cuDNN 9 could not be loaded|this needs 9\."
    while IFS= read -r row; do
        if [[ $row =~ \"skipped\",\ \"reason\":\ \"[^\"]*($impossible) ]]; then
            lacking=$((lacking + 1)) && continue
        fi
        [[ $row =~ $fields ]] || continue
        cases=$((cases + 1))
        case ${BASH_REMATCH[2]} in
        ok) ok=$((ok + 1)) && continue ;;
        skipped) skipped=$((skipped + 1)) ;;
        esac
        : "${first:=${BASH_REMATCH[1]} ${BASH_REMATCH[2]}: ${BASH_REMATCH[3]:0:80}}"
    done <"$folder/$step.json"

    if ((status == 0 && cases > 0 && ok == cases)); then
        conclude passed "$ok cases verified $1"
        ((lacking == 0)) || note+="; $lacking more are not for this machine"
    elif ((ok == cases)); then
        conclude FAILED "exit status $status; see $step.log"
    elif ((ok + skipped == cases)); then
        conclude INCOMPLETE "$ok of $cases cases verified; $first"
    else
        conclude FAILED "$ok of $cases cases verified; $first"
    fi
}

step_device() {
    attempt "$folder/device.txt" "$root/libexec/launch" "$root/libexec/list-gpus" || return
    if ((status == 0)); then
        { read -r driver && mapfile -t gpus; } <"$folder/device.txt"
    fi
    if ((${#gpus[@]})); then
        conclude passed "${#gpus[@]} x ${gpus[0]}, driver $driver"
    else
        conclude FAILED "$(last_words)"
    fi
}

on_one_gpu() {
    set_run_command "$step"
    attempt_cases "${run[@]}" && judge_cases "on GPU 0"
}

on_all_gpus() {
    set_run_command "$step"
    attempt_cases "$root/bin/mpirun" --allow-run-as-root -np ${#gpus[@]} "${run[@]}" &&
        judge_cases "on ${#gpus[@]} GPUs"
}

# NCCL refuses two ranks on one GPU unless it takes them for different hosts, which sockets join.
on_shared_gpu() {
    local ranks=$1 rank programs=()
    set_run_command "$step"
    for ((rank = 0; rank < ranks; rank++)); do
        programs+=(: -np 1 env "NCCL_HOSTID=gpu-check-$rank" NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
            "${run[@]}" --share-device)
    done
    attempt_cases "$root/bin/mpirun" --allow-run-as-root "${programs[@]:1}" &&
        judge_cases "on $ranks ranks that share the GPU"
}

# Usage: on_several_ranks RANKS_IF_SHARED
on_several_ranks() {
    if ((${#gpus[@]} > 1)); then
        on_all_gpus
    else
        on_shared_gpu "$1"
    fi
}

find_sanitizer() {
    PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin type -P compute-sanitizer
}

# Usage: judge_sanitizer REPORT
judge_sanitizer() {
    local summary='SUMMARY: ([0-9]+) ([a-z]+)'
    if [[ $1 == *"Device not supported"* ]]; then
        conclude skipped "compute-sanitizer does not support this device"
    elif [[ $1 == *"before first instrumented API call"* ]] && is_emulated; then
        conclude skipped "compute-sanitizer cannot attach to an emulated GPU"
    elif [[ ! $1 =~ $summary ]]; then
        conclude FAILED "compute-sanitizer gave no summary; see $step.txt and $step.log"
    elif ((BASH_REMATCH[1] > 0)); then
        conclude FAILED "${BASH_REMATCH[1]} ${BASH_REMATCH[2]}; see $step.txt"
    else
        judge_cases "under $step"
    fi
}

# The program checks its own calls, and NVIDIA's libraries make some that they expect to fail.
under_sanitizer() {
    local sanitizer report=$folder/$step.txt
    if ! sanitizer=$(find_sanitizer); then
        conclude skipped "compute-sanitizer is not on PATH or in CUDA_HOME"
        return
    fi
    set_run_command small
    : >"$report"
    attempt_cases "$sanitizer" --tool "$step" --error-exitcode 1 --report-api-errors no \
        --log-file "${report//%/%%}" "${run[@]}" && judge_sanitizer "$(<"$report")"
}

# With two ranks a ring passes nothing on. At full size a third would only slow the sockets.
step_ranks_small() { on_several_ranks 3; }
step_ranks_full() { on_several_ranks 2; }
step_small() { on_one_gpu; }
step_full() { on_one_gpu; }
step_memcheck() { under_sanitizer; }
step_racecheck() { under_sanitizer; }

# Skips the step unless `full` has left rates.
have_rates() {
    if is_emulated; then
        conclude skipped "an emulated GPU has no rates"
    elif [[ ! -s $folder/full.json ]]; then
        conclude skipped "it needs the rates of the step 'full'"
    else
        return 0
    fi
    return 1
}

# A missed aim speaks of our kernel and not of the machine, so it fails nothing.
step_aims() {
    have_rates && attempt "$folder/aims.txt" "$root/libexec/aims" "$folder/full.json" || return
    if ((status == 0)); then
        conclude passed "$(tail -n 1 "$folder/aims.txt")"
    else
        conclude FAILED "$(last_words)"
    fi
}

# Not through `launch`: PyTorch must load its own libraries.
step_pytorch() {
    have_rates || return
    if ! type -P python3 >/dev/null; then
        conclude skipped "python3 is not on PATH"
    elif attempt "$folder/pytorch.txt" python3 "$root/libexec/torch_rates.py" "$folder/full.json"; then
        case $status in
        0) conclude passed "the rates are above" ;;
        "$CANNOT_RUN") conclude skipped "$(last_words)" ;;
        *) conclude FAILED "$(last_words)" ;;
        esac
    fi
}
