# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# Completes vfplugctl from its own --help, and pools, devices and workloads from its status.

_vfplugctl_names() {
	local pattern='s/^ *"\(id\|name\)": "\([A-Za-z0-9_.:-]*\)",$/\2/p'

	[[ $2 == detach ]] && pattern='s|^ *"name": "\([A-Za-z0-9_.-]*/[A-Za-z0-9_.-]*\)",$|\1|p'
	# Deeper lines are a workload's interfaces.
	"$1" "${@:3}" status --json 2>/dev/null | sed -n -e '/^ \{7\}/d' -e "$pattern"
}

_vfplugctl() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local command='' commands words i directory=()

	commands=$("$1" --help | sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p')
	for ((i = 1; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i - 1]} == --runtime-dir ]] && directory=(--runtime-dir "${COMP_WORDS[i]}")
		[[ -z $command ]] && grep -qxF -- "${COMP_WORDS[i]}" <<<"$commands" &&
			command=${COMP_WORDS[i]}
	done
	case $previous,$current,$command in
	--config,* | --netns,* | --runtime-dir,*) return ;;
	*,-*) words=$("$1" ${command:+"$command"} --help | sed -n 's/^  \(--[a-z-]*\).*/\1/p') ;;
	*,) words=$commands ;;
	*,cordon | *,uncordon | *,repair | *,detach)
		words=$(_vfplugctl_names "$1" "$command" "${directory[@]}")
		;;
	*) return ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _vfplugctl vfplugctl
