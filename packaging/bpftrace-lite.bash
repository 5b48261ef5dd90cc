# shellcheck shell=bash
# Completion for bpftrace-lite. Commands and options come from the program's own help.

_bpftrace_lite() {
	local program=${1/#\~/$HOME} word=$2 option=$3 choices i

	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
			return
		fi
	done
	# Bash makes three words of --option=value.
	[[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}

	if ((COMP_CWORD == 1)); then
		choices="$("$program" --help | awk '/^  [a-z]/ { print $1 }') --help --version"
	elif [[ $word == -* ]]; then
		choices=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
			sed -nE 's/^  (-.[^ ]*, |    )(--[a-z0-9-]+).*/\2/p')
	elif [[ $option == -p || $option == --pid ]]; then
		choices=$(cd /proc && echo [0-9]*)
	elif [[ $option =~ ^(run|record|build|--source)$ ]]; then
		choices=$("$program" list --tools | cut -d' ' -f1)
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word"; compgen -f -- "$word")
		return
	elif [[ $option =~ ^--[a-z-]+$ ]]; then
		# The help gives an option's values as =a|b, or as "a (the default), b or c".
		choices=$(ARGP_HELP_FMT=rmargin=160 "$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
			sed -nE "s/ \(.*\)//; s/^ .* $option=//; T
				s/^([a-z0-9]+(\|[a-z0-9]+)+).*/\1/p
				s/^[A-Z]+ +(([a-z]+, )*[a-z]+) or ([a-z]+)$/\1 \3/p" | tr '|,' '  ')
	fi
	mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}

complete -o default -F _bpftrace_lite bpftrace-lite
