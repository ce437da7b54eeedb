vfplugctl(1)

# NAME

vfplugctl - inspect and control vfplugd

# SYNOPSIS

*vfplugctl* [*--runtime-dir* _DIR_] [*--json*] _COMMAND_ [_ARGUMENT_]...

# DESCRIPTION

*vfplugctl* talks to *vfplugd*(8) over its control socket, which only root may
use. *check* and *explain --config* need neither the daemon nor root.

The daemon has 10 seconds to reply. For work that takes longer it names a time
limit, and *vfplugctl* waits for that long and 2 seconds more. Control
characters in names and messages are printed as escapes.

# OPTIONS

Options may stand before or after the command, as *--option* _VALUE_ or
*--option=*_VALUE_. A value that starts with *--* needs the second form. A lone
*--* ends the options.

*--runtime-dir* _DIR_
	The directory that holds _control.sock_. The default is _/run/vfplug_.

*--json*
	Print the result as one JSON object. A failure still goes to stderr as
	text, and stdout stays empty.

*-h*, *--help*
	Show the commands, or the options of one command.

*--version*
	Show the version.

# COMMANDS

*status*
	Show tables of the pools, devices, workloads, interfaces and sources, and
	say so if the last reload failed. A column that no row has is left out.

*check* [_FILE_] [*--node* _NAME_]
	Load _FILE_, by default _/etc/vfplug/vfplug.yaml_, and the _conf.d_ beside
	it. Print the warnings and a summary, or the mistake with its file, line
	and column. Warnings are no failure. *--node* selects the files of _conf.d_
	for that node instead of this host. The JSON result has _file_, _warnings_,
	and the numbers of _pools_ and _policies_.

*explain* [*--config* _FILE_ [*--node* _NAME_]] [_WORKLOAD OPTION_]...
	Show which policies match such a workload, why, and what it would get.
	Nothing is changed. The daemon also says which devices it would choose;
	with *--config* the answer comes from the file alone, and has no devices.
	The exit status is 0 also when nothing matches or the workload would be
	refused: scripts read _matched_ and _satisfiable_ from the JSON result.
	A container's annotations count as labels, so give those with *--label*.

*attach* *--netns* _PATH_ *--name* _NAME_ [_WORKLOAD OPTION_]...
	Give the network namespace at _PATH_ the interfaces of every matching
	policy, and return when they are ready. _PATH_ may be relative, and
	_/proc/self_ and _/dev/fd_ mean those of *vfplugctl*. If no policy matches,
	it says so and succeeds.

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
	have.

*uncordon* _POOL_ | _DEVICE_
	Offer it again.

A _DEVICE_ is an id as *status* shows it: the PCI address or, without one, the
name on the host.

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
	may have taken effect.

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

*vfplugd*(8), *vfplug-hook*(1)
