# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash disable=SC2034
# Where things are, and how the lab's host-side scripts report and wait.

set -euo pipefail
shopt -s inherit_errexit

lab_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
checkout=${lab_dir%/tests/lab}
cache_dir=${XDG_CACHE_HOME:-$HOME/.cache}/vfplug-lab

say() {
	echo "lab: $*" >&2
}

die() {
	say "$*"
	exit 1
}

# Prints the comment that follows the script's SPDX line.
usage() {
	sed -n '3,/^$/s/^# \?//p' "$0"
}

usage_error() {
	say "$*"
	usage >&2
	exit 2
}

# For scripts that take no argument but --help.
no_arguments() {
	case ${1-} in
	'') ;;
	-h | --help) usage && exit ;;
	*) usage_error "unexpected argument: $1" ;;
	esac
}

# wait_for SECONDS COMMAND...: repeats the command until it succeeds, and fails at the deadline.
wait_for() {
	local deadline=$((SECONDS + $1))

	shift
	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep 0.2
	done
}
