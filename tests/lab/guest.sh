# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash disable=SC2034
# The life of a guest. All that the host knows about one is in $guest_dir.

# shellcheck source=tests/lab/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=tests/lab/cache.sh
. "$lab_dir/cache.sh"
# shellcheck source=tests/lab/process.sh
. "$lab_dir/process.sh"
# shellcheck source=tests/lab/machine.sh
. "$lab_dir/machine.sh"

boot_timeout=300
default_kernel=6.12

# Not in the cache, whose path may be too long for a socket's.
guests_dir=/tmp/vfplug-lab-$EUID
mkdir -m 700 "$guests_dir" 2>/dev/null || [[ -O $guests_dir && ! -L $guests_dir ]] ||
	die "$guests_dir is not a directory of yours"

# This checkout's kept guest.
guest_dir=$guests_dir/$(sha256sum <<<"$checkout" | cut -c1-12)

# Prints the Debian suite that has the given kernel.
kernel_suite() {
	case $1 in
	6.1) echo bookworm ;;
	6.12) echo trixie ;;
	7.3 | backports) echo trixie-backports ;;
	*) return 1 ;;
	esac
}

# Sets $kernel, which is empty unless one is asked for, and $operands.
parse_options() {
	kernel=
	while [[ ${1-} == -* ]]; do
		case $1 in
		-h | --help) usage && exit ;;
		--) shift && break ;;
		--kernel=*) set -- --kernel "${1#*=}" "${@:2}" ;;
		--kernel)
			kernel=${2-}
			kernel_suite "$kernel" >/dev/null ||
				usage_error "no kernel '$kernel'; there are 6.1, 6.12 and 7.3"
			shift 2
			;;
		*) usage_error "unknown option: $1" ;;
		esac
	done
	operands=("$@")
}

# Holds off other scripts that would start or end the kept guest, until guest_unlock or exit.
guest_lock() {
	exec 8>"$guest_dir.lock"
	flock -n 8 || { say "waiting for another command on the kept guest" && flock 8; }
}

guest_unlock() {
	exec 8>&-
}

guest_running() {
	process_alive "$guest_dir/qemu"
}

guest_require() {
	guest_running || die "no guest is kept; start one with tests/lab/up"
}

# guest_require_kernel [VERSION]
guest_require_kernel() {
	local kept

	kept=$(<"$guest_dir/kernel")
	[[ -z $1 || $(kernel_suite "$1") == "$(kernel_suite "$kept")" ]] ||
		die "the kept guest has kernel $kept, not $1; end it first with tests/lab/down"
}

guest_fail() {
	local log

	say "$*"
	for log in console qemu ssh; do
		[[ -s $guest_dir/$log.log ]] || continue
		say "the end of the $log log:"
		tail -n 30 "$guest_dir/$log.log" >&2
	done
	exit 1
}

# guest_ssh [OPTION...] guest [SHELL_COMMAND]
guest_ssh() {
	ssh -F "$guest_dir/ssh_config" "$@"
}

# Prints its arguments so that the guest's sh reads them back unchanged.
shell_quote() {
	printf "'%s' " "${@//\'/\'\\\'\'}"
}

write_ssh_config() {
	local disk=$1 port

	port=$(machine_ssh_port)
	cp "$disk/client_key" "$disk/known_hosts" "$guest_dir"
	cat >"$guest_dir/ssh_config" <<-END
		HostName 127.0.0.1
		Port $port
		User root
		IdentityFile $guest_dir/client_key
		IdentitiesOnly yes
		HostKeyAlias guest
		UserKnownHostsFile $guest_dir/known_hosts
		ControlPath $guest_dir/ssh.sock
		KexAlgorithms curve25519-sha256
		BatchMode yes
		ConnectTimeout 60
		ServerAliveInterval 30
		ServerAliveCountMax 6
		ExitOnForwardFailure yes
		SendEnv CI
		LogLevel ERROR
	END
}

console_says_ready() {
	guest_running || guest_fail "QEMU has exited"
	! grep -qsE 'Kernel panic|emergency mode|Failed to start' "$guest_dir/console.log" ||
		guest_fail "the guest failed to boot"
	grep -qs 'lab guest is ready' "$guest_dir/console.log"
}

guest_await_boot() {
	wait_for $boot_timeout console_says_ready ||
		guest_fail "the guest did not boot within $boot_timeout s"
}

shared_connection_open() {
	process_alive "$guest_dir/ssh" || guest_fail "cannot log in to the guest"
	[[ -S $guest_dir/ssh.sock ]]
}

# Opens the connection that all commands share, unless it is open. It also carries QMP.
guest_connect() {
	process_gone "$guest_dir/ssh" || return 0
	rm -f "$guest_dir/ssh.sock"
	process_start "$guest_dir/ssh" ssh -F "$guest_dir/ssh_config" -M -N \
		-R "/run/lab/qmp.sock:$guest_dir/qmp-guest.sock" guest
	wait_for 90 shared_connection_open || guest_fail "the guest's sshd does not answer"
}

# guest_start [KERNEL_VERSION]
guest_start() {
	local version=${1:-$default_kernel} qemu_dir kernel_dir disk_dir start

	[[ $(uname -m) == x86_64 ]] || die "the lab needs an x86-64 host"
	"$checkout/scripts/need-packages" openssh-client python3
	qemu_dir=$(qemu_part)
	kernel_dir=$(kernel_part "$(kernel_suite "$version")")
	disk_dir=$(disk_part)

	guest_stop
	mkdir "$guest_dir"
	echo "$version" >"$guest_dir/kernel"
	say "booting Linux $(<"$kernel_dir/version")"
	start=$SECONDS
	machine_start "$qemu_dir" "$kernel_dir" "$disk_dir"
	guest_await_boot
	write_ssh_config "$disk_dir"
	guest_connect
	say "the guest is up after $((SECONDS - start)) s"
}

guest_reset() {
	process_end "$guest_dir/ssh"
	: >"$guest_dir/console.log"
	machine_qmp system_reset >/dev/null
	guest_await_boot
	guest_connect
}

# Ends QEMU and every other process that is recorded under $guest_dir.
guest_stop() {
	local file

	for file in "$guest_dir"/*/*.pid "$guest_dir"/*.pid; do
		process_end "${file%.pid}" KILL
	done
	rm -rf "$guest_dir"
}
