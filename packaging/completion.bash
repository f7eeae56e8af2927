# Completion of clustermark, for bash 4.2 and later. It needs no other package.
# shellcheck shell=bash disable=SC2154 # The table follows.

# The line up to the cursor, with the words that bash has cut at = and : joined again.
_clustermark_read_words() {
    local line=${COMP_LINE:0:COMP_POINT} piece last=-1
    for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        if ((last < 0)) || [[ $line == [[:blank:]]* ]]; then
            last=$((last + 1))
            line=${line#"${line%%[![:blank:]]*}"}
        fi
        words[last]+=${line:0:${#piece}}
        line=${line:${#piece}}
    done
}

# Offers each of VALUES (A,B,C) after PREFIX. Where none fits, bash completes a FILE or a DIR.
_clustermark_offer() { # PREFIX VALUES
    local value
    for value in ${2//,/ }; do
        case $value in
        FILE) compopt -o default ;;
        DIR) compopt -o dirnames ;;
        *) [[ $1$value != "$word"* || " ${offers[*]-} " == *" $1$value "* ]] || offers+=("$1$value") ;;
        esac
    done
}

# Keys, or one's values, for a workload or suite. A suite file of the user's gets every key.
_clustermark_offer_settings() { # NAME
    local workloads=${_clustermark_table["$1 runs"]-${_clustermark_table[workloads]}} workload entry
    [[ -z ${_clustermark_table["$1 keys"]-} ]] || workloads=$1
    for workload in ${workloads//,/ }; do
        for entry in ${_clustermark_table["$workload keys"]}; do
            if [[ $word != *=* ]]; then
                _clustermark_offer '' "${entry%%=*}="
            elif [[ ${word%%=*} == "${entry%%=*}" ]]; then
                _clustermark_offer "${word%"${word##*[=,]}"}" "${entry#*=}"
            fi
        done
    done
}

# A word that is neither a flag nor the value of one. NAME is the line's first such word, if any.
_clustermark_offer_word() { # VERB NAME
    case $1,$2 in
    help,) _clustermark_offer '' "${_clustermark_table[verbs]}" ;;
    perf,) _clustermark_offer '' "${_clustermark_table[collectives]}" ;;
    list, | run, | submit,)
        _clustermark_offer '' "${_clustermark_table[workloads]},${_clustermark_table[suites]},FILE"
        ;;
    help,* | perf,* | list,* | doctor,*) ;;
    run,* | submit,*) _clustermark_offer_settings "$2" ;;
    check,*)
        if [[ " ${words[*]} " == *" --from "* ]]; then
            compopt -o default
        else
            _clustermark_offer_settings check
        fi
        ;;
    judge,*)
        [[ $word == *=* ]] || compopt -o default
        [[ $(compgen -f -- "$word") ]] || _clustermark_offer_settings judge
        ;;
    *) compopt -o default ;;
    esac
}

_clustermark_offer_for_verb() { # VERB
    local -A takes=()
    local flags=() entry name='' previous='' index
    for entry in ${_clustermark_table["$1 flags"]-} --help; do
        [[ $entry != --* ]] || flags+=("${entry%%=*}")
        [[ $entry != *=* ]] || takes[${entry%%=*}]=${entry#*=}
    done
    for ((index = 2; index < ${#words[@]} - 1; index++)); do
        entry=${words[index]}
        [[ $entry != -- ]] || return 0
        if [[ $previous ]]; then
            previous=
        elif [[ $entry == -* ]]; then
            previous=${takes[$entry]+$entry}
        else
            name=${name:-$entry}
        fi
    done
    if [[ $previous ]]; then
        _clustermark_offer '' "${takes[$previous]}"
    elif [[ $word == --*=* ]]; then
        _clustermark_offer "${word%%=*}=" "${takes[${word%%=*}]-}"
    elif [[ $word == -* ]]; then
        _clustermark_offer '' "${flags[*]}"
    else
        _clustermark_offer_word "$1" "$name"
    fi
}

_clustermark() { # COMMAND PIECE
    local IFS=$' \t\n' words=() offers=() word
    _clustermark_read_words
    word=${words[${#words[@]} - 1]}
    if ((${#words[@]} > 2)); then
        _clustermark_offer_for_verb "${words[1]}"
    elif [[ $word == -* ]]; then
        _clustermark_offer '' --help,--version
    else
        _clustermark_offer '' "${_clustermark_table[verbs]},help"
    fi
    # Bash replaces only the piece after the word's last = or :.
    COMPREPLY=("${offers[@]#"${word%"$2"}"}")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
}

complete -F _clustermark clustermark
