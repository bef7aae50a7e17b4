# shellcheck shell=bash
# Bash completion for jitspy. Commands, options and choices come from its --help, so they are never stale.

# Bash makes three words of --option=value, and until the value begins, the cursor is in the '='.
_jitspy_words() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "${COMP_WORDS[COMP_CWORD]#=}")
}

# Completes the command that `record`, `top` or `learn` runs, if the cursor is in it.
_jitspy_recorded() {
    local help=$1 i word
    for ((i = 2; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $word == -- ]]; then
            ((i++))
            break
        fi
        [[ $word == -* ]] || break
        [[ ${COMP_WORDS[i + 1]} == = ]] && ((i++))
        [[ $help == *" $word, --"* || $help == *" $word "[A-Za-z]* ]] && ((i++))
    done
    ((i <= COMP_CWORD)) || return 1
    [[ ${COMP_WORDS[i]} != -* ]] || return 1
    if declare -F _command_offset >/dev/null; then
        _command_offset "$i"
    elif ((i == COMP_CWORD)); then
        mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[i]}")
    fi
}

_jitspy() {
    local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} previous=${COMP_WORDS[COMP_CWORD - 1]} help
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        help=$("$program" --help 2>/dev/null)
        help=$(sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p' <<<"$help")
        ((COMP_CWORD > 1)) || help+=" --help --version"
        _jitspy_words "$help"
        return
    fi
    help=$("$program" help "$command" 2>/dev/null | sed -n '/^Options:/,/^$/p')
    [[ $command == record || $command == top || $command == learn ]] && _jitspy_recorded "$help" && return
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    if [[ $previous == -p || $previous == --pid ]]; then
        _jitspy_words "$(cd /proc && echo [0-9]*)"
    elif [[ $previous == -* && $help =~ \ "$previous"(,\ --[a-z-]+)?\ ([a-z]+\|[a-z|]+) ]]; then
        _jitspy_words "${BASH_REMATCH[2]//|/ }"
    elif [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
        _jitspy_words "$(sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\).*/\2/p' <<<"$help")"
    fi
}

complete -o default -F _jitspy jitspy
