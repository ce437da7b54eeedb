# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# Finds or installs the programs that the cluster is made of.

programs=(etcd kube-apiserver kube-controller-manager kube-scheduler kubectl kubelet)
conda_packages=(etcd kubernetes-{server,node,client}"=1.34")

# Only the programs are kept: an environment cannot be moved, and the rest of it is not needed.
install_binaries() {
	local dir=$1 program

	micromamba create -q -y -p "$dir/env" -c conda-forge "${conda_packages[@]}" ||
		die "micromamba cannot install ${conda_packages[*]}"
	for program in "${programs[@]}"; do
		cp "$dir/env/bin/$program" "$dir"
	done
	rm -rf "$dir/env"
}

# Puts the programs on PATH, or exits with 77, the status of a skipped test.
need_binaries() {
	local name dir

	hash "${programs[@]}" 2>/dev/null && return
	name=kubernetes-$(sha256sum <<<"${programs[*]} ${conda_packages[*]}" | cut -c1-12)
	# shellcheck disable=SC2154
	if [[ ! -d $cache_dir/$name ]] && ! hash micromamba 2>/dev/null; then
		say "the cluster needs ${programs[*]}"
		say "put them on PATH (from the releases of etcd, Helm and Kubernetes 1.34's server),"
		say "or install micromamba, with which this script gets them from conda-forge"
		exit 77
	fi
	dir=$(cached "$name" install_binaries)
	PATH=$dir:$PATH
}

need_helm() {
	local programs=(helm) conda_packages=(kubernetes-helm)

	need_binaries
}
