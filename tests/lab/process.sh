# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# Processes that outlive the script that started them. One is named by a path: PATH.log has its
# output, and PATH.pid its id and start time, so that a reused id is never signalled.

# Prints the id and the start time of a live process.
process_identity() {
	local stat fields

	{ read -r stat <"/proc/$1/stat"; } 2>/dev/null || return
	read -ra fields <<<"${stat##*) }"
	[[ ${fields[0]} != Z ]] && echo "$1 ${fields[19]}"
}

# process_start PATH COMMAND...
process_start() {
	local path=$1

	shift
	(
		# An inherited lock or pipe would be held for as long as the process lives.
		for fd in "/proc/$BASHPID/fd/"*; do
			fd=${fd##*/}
			((fd <= 2)) || exec {fd}>&-
		done
		cd / && exec setsid "$@"
	) </dev/null >"$path.log" 2>&1 &
	process_identity $! >"$path.pid" || true
	disown $! 2>/dev/null || true
}

process_alive() {
	local pid start

	{ read -r pid start <"$1.pid"; } 2>/dev/null &&
		[[ $(process_identity "$pid") == "$pid $start" ]]
}

process_gone() {
	! process_alive "$1"
}

# process_end PATH [SIGNAL]
process_end() {
	local pid signal

	for signal in "${2:-TERM}" KILL; do
		process_alive "$1" || break
		read -r pid _ <"$1.pid"
		kill "-$signal" "$pid" 2>/dev/null || true
		wait_for 10 process_gone "$1" || true
	done
	rm -f "$1.pid"
}
