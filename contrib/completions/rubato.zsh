#compdef rubato
# SPDX-License-Identifier: MIT

local -a choices events
choices=(${(f)"$($words[1] --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
case $choices[1] in
:files) _files; return ;;
:command) _command_names -e; return ;;
:events)
	compset -P '*,'
	if compset -P 1 'usdt:[^:]*:'; then
		events=(${${(f)"$($words[1] list ${${IPREFIX##*,}%:} 2>/dev/null)"}%% *})
		choices=(${events#usdt:})
	else
		events=(${${(f)"$($words[1] list 2>/dev/null)"}%% *})
		choices=($events ${events#*:} $choices[2,-1])
	fi
	;;
:readable) _files ;&
:traces)
	choices=(${(M)${(f)"$($words[1] status --format prometheus 2>/dev/null)"}:#rubato_healthy\{*})
	choices=(${${choices#*\"}%%\"*})
	;;
esac
compadd -a choices
