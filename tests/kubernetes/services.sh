# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash disable=SC2154
# The control plane on this host's loopback, and joining the guest in $guest_dir to it. Set
# $cluster_dir, which takes the services' files, before reading this.

# shellcheck source=tests/kubernetes/binaries.sh
. "$checkout/tests/kubernetes/binaries.sh"

cert=$cluster_dir/cert.pem
key=$cluster_dir/key.pem
guest_api_port=6443
# With ServiceAccount on, a pod can have a token, and its account must exist.
disabled_admission=ServiceAccount,TaintNodesByCondition
# For every component, as NAME=true,...
feature_gates=
# The others would evict the pods of a node that a test has stopped, or that is merely slow.
controllers=(daemonset resourcequota resourceclaim root-ca-certificate-publisher)

# Runs tests/kubernetes/node in the guest.
node() {
	guest_ssh guest "/src/tests/kubernetes/node $(shell_quote "$@")"
}

fail() {
	local log

	say "$*"
	for log in "$cluster_dir"/*.log; do
		say "the end of ${log##*/}:"
		tail -n 8 "$log" >&2
	done
	! guest_running || node logs >&2 </dev/null
	exit 1
}

free_ports() {
	python3 -c 'import socket
print(*(s.getsockname()[1] for s in [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]))'
}

# One self-signed certificate is the authority, the servers' identity and etcd's client.
make_credentials() {
	openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=lab -keyout "$key" -out "$cert" \
		-addext subjectAltName=IP:127.0.0.1 \
		-addext keyUsage=critical,digitalSignature,keyEncipherment,keyCertSign \
		2>"$cluster_dir/openssl.log" || fail "cannot make a certificate"
	rm "$cluster_dir/openssl.log"
	token=$(openssl rand -hex 16)
	echo "$token,admin,admin,system:masters" >"$cluster_dir/tokens.csv"
}

# kubeconfig PORT
kubeconfig() {
	cat <<-END
		apiVersion: v1
		kind: Config
		clusters: [{name: lab, cluster: {server: "https://127.0.0.1:$1",
		    certificate-authority-data: "$(base64 -w0 "$cert")"}}]
		users: [{name: admin, user: {token: "$token"}}]
		contexts: [{name: lab, context: {cluster: lab, user: admin}}]
		current-context: lab
	END
}

start_etcd() {
	local url=https://127.0.0.1:$etcd_port peer_url=https://127.0.0.1:$peer_port

	process_start "$cluster_dir/etcd" etcd --data-dir "$cluster_dir/etcd.data" \
		--listen-client-urls "$url" --advertise-client-urls "$url" \
		--listen-peer-urls "$peer_url" --initial-advertise-peer-urls "$peer_url" \
		--initial-cluster "default=$peer_url" \
		--{,peer-}client-cert-auth --{,peer-}trusted-ca-file="$cert" \
		--{,peer-}cert-file="$cert" --{,peer-}key-file="$key"
}

start_api_server() {
	local features=()

	# The releases in which this is a beta, and so off by default.
	if [[ $(kube-apiserver --version) == *v1.3[45].* ]]; then
		features=(--feature-gates MutatingAdmissionPolicy=true
			--runtime-config admissionregistration.k8s.io/v1beta1=true)
	fi
	# No controller makes service accounts or lifts the not-ready taint.
	process_start "$cluster_dir/kube-apiserver" kube-apiserver "${features[@]}" \
		--feature-gates "$feature_gates" \
		--disable-admission-plugins "$disabled_admission" \
		--etcd-servers "https://127.0.0.1:$etcd_port" \
		--etcd-cafile "$cert" --etcd-certfile "$cert" --etcd-keyfile "$key" \
		--bind-address 127.0.0.1 --secure-port "$api_port" \
		--advertise-address 127.0.0.1 --endpoint-reconciler-type none \
		--tls-cert-file "$cert" --tls-private-key-file "$key" \
		--token-auth-file "$cluster_dir/tokens.csv" --authorization-mode RBAC \
		--service-account-issuer lab --service-account-key-file "$key" \
		--service-account-signing-key-file "$key" \
		--service-cluster-ip-range 10.96.0.0/24 --allow-privileged
}

start_controllers() {
	wait_for 120 api_ready || fail "the API server is not ready after 120 s"
	kubeconfig "$api_port" >"$cluster_dir/kubeconfig"
	process_start "$cluster_dir/kube-scheduler" kube-scheduler \
		--kubeconfig "$cluster_dir/kubeconfig" --secure-port 0 --leader-elect=false \
		--feature-gates "$feature_gates"
	process_start "$cluster_dir/kube-controller-manager" kube-controller-manager \
		--kubeconfig "$cluster_dir/kubeconfig" --secure-port 0 --leader-elect=false \
		--feature-gates "$feature_gates" \
		--controllers "$(IFS=, && echo "${controllers[*]/%/-controller}")" --root-ca-file "$cert" \
		--flex-volume-plugin-dir "$cluster_dir/volumes"
}

# Does not wait, so that the nodes can be prepared meanwhile.
start_api() {
	say "starting $(kubelet --version)"
	mkdir "$cluster_dir"
	make_credentials
	read -r etcd_port peer_port api_port < <(free_ports)
	start_etcd
	start_api_server
}

say_kubectl() {
	say "to use it: $(printf '%q --kubeconfig %q' "$(command -v kubectl)" \
		"$cluster_dir/kubeconfig") get nodes"
}

# api_access PORT CA_FILE NODE
api_access() {
	echo "{\"url\": \"https://127.0.0.1:$1\", \"token\": \"$token\", \"ca\": \"$2\", \"node\": \"$3\"}"
}

# prepare_node NAME
prepare_node() {
	local files=$cluster_dir/$1.files

	mkdir "$files"
	ln -s "$(realpath "$(command -v kubelet)")" "$files/kubelet"
	cp "$cert" "$files/ca.crt"
	kubeconfig $guest_api_port >"$files/kubeconfig"
	api_access $guest_api_port /run/lab/kubernetes/ca.crt "$1" >"$files/api.json"
	printf 'NODE_NAME=%s\nFEATURE_GATES=%s\n' "$1" "$feature_gates" >"$files/environment"
	connect_node "$1"
}

# connect_node NAME: the part of that which a reboot undoes.
connect_node() {
	process_start "$cluster_dir/$1.tunnel" ssh -F "$guest_dir/ssh_config" -S none -N \
		-R "127.0.0.1:$guest_api_port:127.0.0.1:$api_port" guest
	tar -C "$cluster_dir/$1.files" -chf - . | node prepare || fail "cannot prepare the node $1"
}

# Fails the script if a service that was started has exited.
check_services() {
	local file

	for file in "$cluster_dir"/*.pid; do
		process_alive "${file%.pid}" || fail "$(basename "$file" .pid) has exited"
	done
}

# Their data is thrown away, so there is nothing to gain from an orderly exit.
end_services() {
	local file

	for file in "$cluster_dir"/*.pid; do
		process_end "${file%.pid}" KILL
	done
}

api_get() {
	check_services
	curl -sf --noproxy '*' --max-time 5 --cacert "$cert" -H @- "https://127.0.0.1:$api_port$1" \
		<<<"Authorization: Bearer $token"
}

api_ready() {
	api_get /readyz >/dev/null && api_get /api/v1/namespaces/default >/dev/null
}

node_ready() {
	local status

	check_services
	status=$(api_get "/api/v1/nodes/$1") &&
		jq -e '.status.conditions[]? | select(.type == "Ready") | .status == "True"' \
			<<<"$status" >/dev/null
}

# start_node NAME
start_node() {
	node start </dev/null || fail "cannot start the kubelet of $1"
	wait_for 300 node_ready "$1" || fail "the node $1 is not Ready after 300 s"
}
