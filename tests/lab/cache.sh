# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash disable=SC2154
# Builds the parts of the lab on first use and keeps them. Each *_part function prints the
# directory of its part. The recipes are in guest/.

# Prints a hash of the names, executable bits and contents of the given files under guest/.
recipe_hash() (
	cd "$lab_dir/guest" || exit
	{
		find "$@" -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum
		find "$@" -type f -perm -u+x | LC_ALL=C sort
	} | sha256sum | cut -c1-12
)

# cached NAME BUILDER [ARG...]: unless NAME is cached, has `BUILDER ARG... DIR` fill a directory,
# which gets its name only once it is complete.
cached() (
	local name=$1 dir=$cache_dir/$1 start=$SECONDS

	shift
	if [[ ! -d $dir ]]; then
		mkdir -p "$cache_dir"
		exec 9>"$dir.lock"
		flock -n 9 || { say "waiting for another build of $name" && flock 9; }
	fi
	if [[ ! -d $dir ]]; then
		say "building $name in $cache_dir (needed once)"
		rm -rf "$dir.new"
		mkdir "$dir.new"
		"$@" "$dir.new" </dev/null >&2
		mv -T "$dir.new" "$dir"
		say "built $name in $((SECONDS - start)) s"
	fi
	echo "$dir"
)

# run_recipe RECIPE [ARG...] DIR: recipes run as root in a scratch directory. Their own mount
# namespace keeps whatever they mount away from the removal of that directory. RECIPE is a name
# under guest/, or an absolute path.
run_recipe() {
	local recipe=$1 sudo=()

	[[ $recipe == /* ]] || recipe=$lab_dir/guest/$recipe
	shift
	"$checkout/scripts/need-packages" mmdebstrap debian-archive-keyring e2fsprogs kmod cpio \
		xz-utils zstd openssh-client
	((EUID == 0)) || sudo=(sudo "--preserve-env=http_proxy,https_proxy,no_proxy")
	# shellcheck disable=SC2016
	"${sudo[@]}" bash -euc '
		owner=$1 out=${!#} PATH=$PATH:/usr/sbin:/sbin
		shift
		umask 022
		scratch=$(mktemp -d /var/tmp/vfplug-lab.XXXXXX)
		finish() { rm -rf --one-file-system "$scratch"; chown -hR "$owner" "$out"; }
		trap finish EXIT
		chmod 755 "$scratch"
		cd "$scratch"
		unshare --mount "$@"' recipe "$EUID:$(id -g)" "$recipe" "$@" ||
		die "${recipe#"$checkout"/} failed"
}

qemu_part() {
	cached "qemu-$(recipe_hash build-qemu)" run_recipe build-qemu
}

# kernel_part SUITE
kernel_part() {
	cached "kernel-$1-$(recipe_hash build-kernel init)" run_recipe build-kernel "$1"
}

# Installing packages is the slow half of the disk, so a change of settings does not repeat it.
packages_part() {
	cached "packages-$(recipe_hash build-packages packages)" run_recipe build-packages
}

disk_part() {
	cached "disk-$(recipe_hash build-packages packages build-disk build-busybox files)" make_disk
}

make_disk() {
	local packages

	packages=$(packages_part)
	run_recipe build-disk "$packages/root.tar.zst" "$1"
}

# For the default kernel.
headers_part() {
	local version

	version=$(<"$(kernel_part trixie)/version")
	cached "headers-$version-$(recipe_hash build-headers)" run_recipe build-headers "$version"
}

standin_part() {
	local version

	version=$(<"$(kernel_part trixie)/version")
	cached "standin-$version-$(recipe_hash build-standin ../standin/module)" make_standin "$version"
}

make_standin() {
	local headers

	headers=$(headers_part)
	run_recipe build-standin "$headers" "$@"
}

# Puts the module where the guest can see it.
install_standin() {
	local built target=$checkout/build/standin/standin.ko

	built=$(standin_part)/standin.ko
	cmp -s "$built" "$target" || install -D -m 644 "$built" "$target"
}
