# SPDX-License-Identifier: MIT
# shellcheck shell=bash

_rubato_choices() {
	local name
	case $2 in
	:events*)
		if [[ $3 =~ ^usdt:[^:]+: ]]; then
			"$1" list "${BASH_REMATCH[0]%:}" | while read -r name _; do
				printf '%s\n' "${BASH_REMATCH[0]}${name#usdt:}"
			done
			return
		fi
		"$1" list | awk '{ print $1; split($1, part, ":"); print part[2] }'
		printf '%s\n' "${2#:events}"
		;;
	:traces) "$1" status --format prometheus | sed -n 's/^rubato_healthy{[a-z]*="\([^"]*\)".*/\1/p' ;;
	*) printf '%s\n' "$2" ;;
	esac 2>/dev/null
}

_rubato() {
	local cur words cword answer choice head=''
	_get_comp_words_by_ref -n :, cur words cword
	answer=$("$1" --complete "${words[@]:1:cword}" 2>/dev/null)
	case $answer in
	:files) _filedir ;;
	:readable)
		_filedir
		while IFS= read -r choice; do
			[[ $choice == "$cur"* ]] && COMPREPLY+=("$choice")
		done < <(_rubato_choices "$1" :traces)
		;;
	:command) mapfile -t COMPREPLY < <(compgen -c -- "$cur") ;;
	*)
		[[ $answer == :events* && $cur == *,* ]] && head=${cur%,*},
		# Not compgen -W, which would expand the names.
		while IFS= read -r choice; do
			[[ $choice && $head$choice == "$cur"* ]] && COMPREPLY+=("$head$choice")
		done < <(_rubato_choices "$1" "$answer" "${cur##*,}")
		__ltrim_colon_completions "$cur"
		;;
	esac
}

complete -F _rubato rubato
