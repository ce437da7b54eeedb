# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# Completes vfplugctl from its own --help, and pools, devices and workloads from its status.

_vfplugctl_names() {
	local keys='pools devices cordons'

	[[ $2 == selftest ]] && keys=pools
	[[ $2 == repair ]] && keys=devices
	[[ $2 == detach || $2 == status || $2 == diagnose ]] && keys=workloads
	"$1" "${@:3}" status --json 2>/dev/null | awk -F'"' -v keys="$keys" '/^  "/ { wanted = index(keys, $2) }
		wanted && /^      "(id|name|pf)"/ && (keys ~ /pools/ || $2 != "pf") && !seen[$4]++ && $4 ~ /^[A-Za-z0-9_.:\/-]+$/ { print $4 }'
}

_vfplugctl() {
	local current=${COMP_LINE:0:COMP_POINT} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local command='' commands words i directory=()

	# COMP_WORDS is split at the colons of a PCI address too.
	current=${current##*[[:space:]]}
	commands=$("$1" --help | sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p')
	for ((i = 1; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i - 1]} == --runtime-dir ]] && directory=(--runtime-dir "${COMP_WORDS[i]}")
		[[ ${directory[1]-} == = ]] && directory[1]=${COMP_WORDS[i + 1]-}
		[[ -z $command ]] && grep -qxF -- "${COMP_WORDS[i]}" <<<"$commands" &&
			command=${COMP_WORDS[i]}
	done
	case $previous,$current,$command in
	--config,* | --netns,* | --report,* | --runtime-dir,*) return ;;
	*,-*) words=$("$1" ${command:+"$command"} --help | sed -n 's/^  \(--[a-z-]*\).*/\1/p') ;;
	*,) words=$commands ;;
	*,log-level) words='error warning info debug' ;;
	--pool,* | *,cordon | *,uncordon | *,repair | *,detach | *,status | *,diagnose)
		words=$(_vfplugctl_names "$1" "$command" "${directory[@]}")
		;;
	*) return ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
	# The shell replaces only its own last word, $2.
	COMPREPLY=("${COMPREPLY[@]#"${current%"$2"}"}")
}

complete -o default -F _vfplugctl vfplugctl
