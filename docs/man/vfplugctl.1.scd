vfplugctl(1)

# NAME

vfplugctl - inspect and control vfplugd

# SYNOPSIS

*vfplugctl* [*--runtime-dir* _DIR_] [*--json*] _COMMAND_ [_ARGUMENT_]...

# DESCRIPTION

*vfplugctl* talks to *vfplugd*(8) over its control socket, which only root may
use. *check*, *explain --config*, *admission-policy* and *import* need neither
the daemon nor root, *doctor* needs no daemon, and *top* is open to the group
_vfplug_.

The daemon has 10 seconds to reply. For work that takes longer it names a time
limit, and *vfplugctl* waits for that long and 2 seconds more. Control
characters in names and messages are printed as escapes.

# OPTIONS

Options may stand before or after the command, as *--option* _VALUE_ or
*--option=*_VALUE_. A value that starts with *--* needs the second form. A lone
*--* ends the options. *--node-name* is another name for *--node*.

*--runtime-dir* _DIR_
	The directory that holds _control.sock_ and _metrics.sock_. The default is
	_/run/vfplug_.

*--json*
	Print the result as one JSON object. A failure still goes to stderr as
	text, and stdout stays empty.

*-h*, *--help*
	Show the commands, or the options of one command.

*--version*
	Show the version.

# COMMANDS

*status*
	Show tables of the pools with their reserved bandwidth, the devices and
	held shares, the workloads, their interfaces, RDMA ports and device nodes,
	and the sources. Say so if the last reload failed. A column that no row has
	is left out.

*check* [_FILE_] [*--node* _NAME_]
	Load _FILE_, by default _/etc/vfplug/vfplug.yaml_, and the _conf.d_ beside
	it. Print the warnings and a summary, or the mistake with its file, line
	and column. Warnings are no failure. *--node* selects the files of _conf.d_
	for that node instead of this host. The JSON result has _file_, _warnings_,
	and the numbers of _pools_ and _policies_.

*explain* [*--config* _FILE_ [*--node* _NAME_]] [*--cpus* _LIST_] [_WORKLOAD OPTION_]...
	Show which policies match such a workload, why, and what it would get.
	Nothing is changed. The daemon also says which devices it would choose;
	with *--config* the answer comes from the file alone, and has no devices.
	The exit status is 0 also when nothing matches or the workload would be
	refused: scripts read _matched_ and _satisfiable_ from the JSON result.
	A container's annotations count as labels, so give those with *--label*.
	*--cpus* names the CPUs of this host that the workload is pinned to, as in
	_0-3,8_, for the policies' _numa_.

*attach* *--netns* _PATH_ *--name* _NAME_ [_WORKLOAD OPTION_]...
	Give the network namespace at _PATH_ the interfaces of every matching
	policy, and return when they are ready. _PATH_ may be relative, and
	_/proc/self_ and _/dev/fd_ mean those of *vfplugctl*. If no policy matches,
	or its request asks for no interfaces, it says so and succeeds.

*detach* [_NS_/]_NAME_ | *--all*
	Take back the devices of one workload or of all, and return when they are
	released. A container's whole id serves as _NAME_ too. *--all* fails if a
	device with a damaged lease is still in a workload.

*reload*
	Make the daemon load its configuration again, and print the warnings. If
	the file is bad, the old configuration holds.

*repair* [_DEVICE_]
	Try now to restore one quarantined device, or all of them.

*cordon* _POOL_ | _DEVICE_
	Keep a pool or a device from new workloads. Running ones keep what they
	have. A pool's cordon stays with its devices if the pool is renamed or they
	move to another.

*uncordon* _POOL_ | _DEVICE_
	Offer it again. For a pool, that includes devices that came to it from a
	cordoned one.

*doctor* [*--config* _FILE_] [*--node* _NAME_]
	Check this node against _FILE_, by default _/etc/vfplug/vfplug.yaml_, and
	say how to fix each finding. It covers what the configuration needs of
	SR-IOV, the IOMMU, huge pages, RDMA, BPF, NRI, the kubelet, the hook folders
	and IPAM plugins, and looks for NetworkManager and other managers of the
	same devices. Nothing is changed. The exit status is 1 if something will not
	work; the JSON result is printed then too, and has _ok_, _errors_,
	_warnings_ and _findings_. Without *--node*, the files of _conf.d_ are chosen
	by the running daemon's *--node-name*, or else by the host's name.

*top* [*--interval* _SECONDS_] [*--count* _N_] [*--interfaces*]
	Show each pod's bits, packets and drops per second, busiest first, with the
	commonest reason for the drops. Hardware or RDMA counters stand in where
	traffic bypasses eBPF, and a counter that is absent shows as *-*. *q* ends
	it. *--interval* is from 0.1 to 3600, by default 2. *--interfaces* gives each
	interface its own row. With *--count*, or when stdout is no terminal, it
	prints plain lines, and with *--json* one object on a line for each report.
	It goes on over a restart of the daemon.

*admission-policy* [*--config* _FILE_] [*--node* _NAME_] [*--api-version* _VERSION_]
	Print a MutatingAdmissionPolicy and its binding, for *kubectl apply -f -*.
	They add the pools' resources, and their bandwidth, to the first container
	of each new pod that a policy matches. A resource that a container or
	sidecar of the pod names already is left alone, and so are host-network
	pods and interfaces with a _podRequest_. _VERSION_ is *v1alpha1*, *v1beta1*
	(the default, for Kubernetes 1.34) or *v1* (from 1.36). Without the option,
	stderr says which to choose.

	The files of _conf.d_ count whatever their _nodes_. Policies of different
	names add up. A name that several files have counts once, and is refused if
	they differ in what a pod would request; *--node* then chooses the files of
	one node.

*import* [*--resource-prefix* _NAME_] _FILE_...
	Print a configuration for the SR-IOV device plugin's _resourceList_, the
	RDMA shared device plugin's _configList_, SriovNetworkNodePolicy,
	SriovNetwork, and NetworkAttachmentDefinition for sriov-cni. A _FILE_ is
	YAML or JSON, bare or as *kubectl get* prints it, and *-* is stdin. Each
	field that is not carried over is a warning, and a comment in the YAML. A
	pool that could take other devices than before is commented out. The JSON
	result is the configuration alone. _NAME_ is the prefix of SR-IOV resources
	that have none of their own; the default is _intel.com_ for the plugin and
	_openshift.io_ for the operator.

A _DEVICE_ is an id as *status* shows it: the PCI address or, without one, the
name on the host. A share of an RDMA device is _HCA_:_NUMBER_.

# WORKLOAD OPTIONS

*--namespace* _NS_
	The namespace that policies see. The default is *\_local*, that of
	workloads outside Kubernetes.

*--label* _KEY_=_VALUE_
	A label. May be repeated; the last value of a key counts.

*--annotation* _KEY_=_VALUE_
	An annotation, such as a per-pod request. May be repeated.

# EXIT STATUS

*0*
	Done.

*1*
	Failed. That includes a failed write to stdout, after which the command
	may have taken effect. For *doctor*: something will not work.

*2*
	Wrong usage.

# EXAMPLES

Try a file before it goes to a node:

```
vfplugctl check new.yaml --node worker-3
vfplugctl explain --config new.yaml --namespace ml --label network=rdma
```

Give a named namespace its interfaces, and take them back:

```
ip netns add bench
vfplugctl attach --netns /run/netns/bench --name bench --label net=fast
vfplugctl detach bench
```

# SEE ALSO

*vfplugd*(8), *vfplug.yaml*(5), *vfplug-hook*(1)
