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
characters, bidirectional controls, line separators and invisible characters in
names and messages are printed as escapes; those in JSON decode to the true text.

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

*--node-label* _KEY_=_VALUE_
	Wherever *--node* is taken: a label of that node, for each _nodeSelector_.
	May be repeated. Without it the labels are unknown, but for *doctor* and the
	report, which take the running daemon's.

*-h*, *--help*
	Show the commands, or the options of one command.

*--version*
	Show the version.

# COMMANDS

*status* [[_NAMESPACE_/]_NAME_]
	Show the pools, devices, address ranges, workloads, interfaces and sources,
	and whether the last reload failed. With a name or a container's id, read
	that workload from the kernel: its links, addresses, routes, settings on the
	PF and counters, with its policy and age. An asterisk marks what differs
	from the lease. A name that is in several namespaces needs its _NAMESPACE_.

*diagnose* [_NAMESPACE_/]_NAME_
	Say what is wrong with one workload's network, worst first, and what to do
	about each finding. It reads the workload from the kernel as *status* does,
	and watches its counters for a second: carrier, drift, MTU, addresses, GIDs,
	routes, drops, limits and RDMA's failures. It lists what it could not check,
	and changes nothing. The exit status is 1 if a finding is an error.

*check* [_FILE_] [*--node* _NAME_]
	Load _FILE_, by default _/etc/vfplug/vfplug.yaml_, and the _conf.d_ beside
	it. Print the warnings and a summary, or the mistake with its file, line
	and column. Warnings are no failure. *--node* selects the files of _conf.d_
	for that node instead of this host. The JSON result has _file_, _warnings_,
	the numbers of _pools_ and _policies_, and _undecided_ if a _nodeSelector_
	had no labels to go by.

*explain* [*--config* _FILE_ [*--node* _NAME_]] [*--cpus* _LIST_] [_WORKLOAD OPTION_]...
	Show which policies match such a workload, why, and what it would get.
	Nothing is changed. The daemon also says which devices it would choose;
	with *--config* the answer comes from the file alone, and has no devices.
	The exit status is 0 also when nothing matches or the workload would be
	refused: scripts read _matched_ and _satisfiable_ from the JSON result.
	A container's annotations count as labels, so give those with *--label*.
	*--cpus* names the CPUs of this host that the workload is pinned to, as in
	_0-3,8_, for the policies' _numa_. With *--config*, *--namespace-label*
	_KEY_=_VALUE_ gives a label of the namespace, for each _namespaceSelector_.

*attach* *--netns* _PATH_ *--name* _NAME_ [_WORKLOAD OPTION_]...
	Give the network namespace at _PATH_ the interfaces of every matching
	policy, and return when they are ready. _PATH_ may be relative, and
	_/proc/self_ and _/dev/fd_ mean those of *vfplugctl*. If no policy matches,
	or its request asks for no interfaces, it says so and succeeds.

*detach* [_NS_/]_NAME_ | *--all*
	Take back the devices of one workload or of all, and return when they are
	released. A container's whole id serves as _NAME_ too. *--all* fails if a
	device with a damaged lease is still in a workload.

*reload* [*--dry-run*]
	Make the daemon load its configuration again, and print the warnings and
	the workloads that stay on an older policy. If the file is bad, the old
	configuration holds. *--dry-run* changes nothing, and also prints each
	setting that would change and each device that would join or leave a pool.

*log-level* [*error* | *warning* | *info* | *debug*]
	Print the daemon's log level, after setting it if one is given. It holds
	until the daemon restarts.

*report* [_FILE_ | *-*] [*--config* _FILE_] [*--node* _NAME_]
	Write versions, the loaded configuration, *status*, *doctor* and recent log
	lines as one JSON file without secrets, as _docs/operations.md_ describes.
	It needs no daemon. The default is _vfplug-report-TIME.json_, and *-* is
	stdout. The file has mode 0600, and must not exist. The options are those of
	*doctor*, and default to the running daemon's.

*repair* [_DEVICE_]
	Try now to restore one quarantined device, or all of them. Also compare
	leased VFs' settings on their PFs, and put back those that have drifted.

*cordon* [*--wait* [*--timeout* _SECONDS_]] _POOL_ | _PF_ | _DEVICE_
	Keep a pool, a PF with its present and future VFs, or a device from new
	workloads, and name on stderr those that are still on it. A _PF_ is its name
	or PCI address. *--wait* returns when all of its devices are released, also
	over a restart of the daemon. It fails if the cordon is lifted, or after
	_SECONDS_ (600; 0 looks once), and the cordon then stays.

*uncordon* _POOL_ | _PF_ | _DEVICE_
	Offer it again. A device whose PF or pool is cordoned stays out of use, as
	stderr then says.

*doctor* [*--config* _FILE_] [*--node* _NAME_]
	Check this node against the configuration. The JSON result has _ok_,
	_errors_, _warnings_ and _findings_, each with _check_, _severity_, _message_
	and _fix_, and is printed also if there are errors. The default node is the
	running daemon's *--node-name*, or else the host's name.

*selftest* [*--pool* _NAME_] [*--rounds* _N_] [*--report* _FILE_ | *-*]
	Have the daemon attach free devices to scratch namespaces with each setting
	of the policies, send traffic between them, release them, and compare them
	with their baselines. Each check passes, fails or is skipped, as
	_docs/selftest.md_ describes. A pod that needs a device gets it meanwhile.
	The attach and release are then repeated _N_ times (20, or as many as fit in
	a minute). The JSON result has _ok_, _interrupted_, the numbers _devices_,
	_passed_, _failed_ and _skipped_, and _checks_. *--report* saves versions
	and the kernel's replies, with names and addresses masked, in a file of mode
	0600 that must not exist. With *-* it goes to stdout, in place of the result.

*top* [*--interval* _SECONDS_] [*--count* _N_] [*--interfaces*]
	Show each pod's rates, or each interface's, every 2 seconds (0.1 to 3600),
	until *q*. With *--count*, or when stdout is no terminal, it prints plain
	lines that start with the time. With *--json*, each report is one line with
	_time_, _seconds_, _pods_, and _error_ while the daemon is down. It fails if
	the daemon is down at the start or for the last report.

*admission-policy* [*--config* _FILE_] [*--node* _NAME_] [*--api-version* _VERSION_] [*--dra* [*--namespaces* _LIST_]]
	Print a MutatingAdmissionPolicy and its binding, which add resource requests
	to the first container of each matching pod. They leave alone a resource
	that a container or sidecar names already, host-network and static pods, and
	pools with a _podRequest_. _VERSION_ is *v1alpha1*, *v1beta1* (the default)
	or *v1*.

	Also print a ValidatingAdmissionPolicy and its binding, both *v1*, which
	refuse any pod that requests a pool's slots or bandwidth in a namespace
	that no policy admits to that pool.

	Those are for the device plugin's pools. With *--dra*, print the objects for
	the pools that use DRA instead: a DeviceClass for each pool, a
	ResourceClaimTemplate for each policy in each namespace that it names, and
	two policies _vfplug-dra_. One adds the claims to each matching pod that
	lacks the annotation _vfplug.io/own-claim_, and names the first in every
	container. The other refuses a claim for a pool's class in a namespace that
	no policy admits to that pool. For policies that match namespaces by a
	pattern, _LIST_ has the names, separated by commas or spaces.

	A new pod has no node, so all files of _conf.d_ count and their policies add
	up. A name that several files have counts once, and is refused if the
	requests would differ; *--node* and *--node-label* then choose the node whose
	requests are added.

*import* [*--match* _HOW_] [*--attachments*] [*--resource-prefix* _NAME_] _FILE_...
	Print a configuration for the files of other SR-IOV and RDMA tools, as
	_docs/migrating.md_ describes. *-* is stdin. The JSON result is the
	configuration alone. _HOW_ is how pods ask for a network: *label*, the
	default; *annotation*, by Multus's annotation without Multus; or *multus*,
	through it. *--attachments* prints the NetworkAttachmentDefinitions for the
	last, in place of the configuration.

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
	may have taken effect. For *doctor*: something will not work. For
	*selftest*: a check failed, it was interrupted, or no device was attached.

*2*
	Wrong usage.

# SEE ALSO

*vfplugd*(8), *vfplug.yaml*(5), *vfplug-hook*(1)
