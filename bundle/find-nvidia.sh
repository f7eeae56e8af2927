# shellcheck shell=bash
# Finds NVIDIA's libraries, each by itself, since a toolkit seldom has NCCL.

toolkit_folders() {
    printf '%s\n' "$1"/lib64 "$1"/lib "$1"/targets/*/lib
}

# CUDA 12's wheels have a folder each, such as nvidia/cublas/lib. CUDA 13's share nvidia/cu13/lib.
wheel_folders() {
    local site
    python3 -c 'import sys; print(*filter(None, sys.path), sep="\n")' 2>/dev/null </dev/null |
        while IFS= read -r site; do
            printf '%s\n' "$site"/nvidia/*/lib
        done
}

# Usage: first_with FILE <FOLDERS
first_with() {
    local folder
    while IFS= read -r folder; do
        if [[ -n $folder && -e $folder/$1 ]]; then
            echo "$folder"
            return
        fi
    done
    return 1
}

known_to_loader() {
    [[ $(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null) == *$'\t'"$1 ("* ]]
}

# Usage: use_nvidia_library SONAME
# Adds its folder to the end of LD_LIBRARY_PATH if need be. Fails if it is nowhere.
use_nvidia_library() {
    local folder path=${LD_LIBRARY_PATH-}
    first_with "$1" <<<"${path//:/$'\n'}" >/dev/null && return
    folder=$(first_with "$1" <<<"${CUDA_HOME:+$(toolkit_folders "$CUDA_HOME")}") ||
        folder=$(first_with "$1" <<<"$(wheel_folders)") ||
        known_to_loader "$1" ||
        folder=$(first_with "$1" <<<"$(toolkit_folders /usr/local/cuda)") ||
        return
    [[ -z $folder ]] || export LD_LIBRARY_PATH=${path:+$path:}$folder
}
