vfplugd(8)

# NAME

vfplugd - give pods and containers the network devices that their labels ask for

# SYNOPSIS

*vfplugd* [_OPTION_]...

# DESCRIPTION

*vfplugd* gives SR-IOV virtual functions, whole links and shares of RDMA devices
to the workloads that its policies match, restores them afterwards, and serves
their counters to Prometheus.

It runs as root, stays in the foreground and needs Linux 5.14 or later. The host
is the network namespace that it runs in. Workloads keep their devices, and the
counters keep counting, while it is not running. A second daemon with the same
runtime or state directory refuses to start.

# OPTIONS

*--config* _FILE_
	The configuration. The default is _/etc/vfplug/vfplug.yaml_. The files in
	_conf.d_ beside it are read after it, in name order.

*--runtime-dir* _DIR_
	For sockets and leases. It must outlive the daemon, but not a reboot. The
	default is _/run/vfplug_.

*--state-dir* _DIR_
	For what must outlive a reboot. The default is _/var/lib/vfplug_.

*--bpf-dir* _DIR_
	A directory on a BPF file system, for the pinned counters. The default is
	_/sys/fs/bpf/vfplug_. The daemon locks it, so a second one needs another.

*--watch-config*
	Reload when the configuration file or a file in _conf.d_ has changed, and
	has then stayed the same for a second. Symbolic links are followed, so this
	sees the kubelet update a ConfigMap.

*--node-name* _NAME_
	The name that *nodes* in the configuration is matched against, and that of
	the Node for *sources.api*. The default is the host's name.

*--hook-path* _FILE_
	The absolute path at which containerd or CRI-O finds *vfplug-hook*(1). The
	default is beside *vfplugd*, which is wrong for a daemon in a container.

*--metrics-addresses* _IP_[,_IP_]...
	Listen on these addresses in place of *metrics.listen*. An IPv6 address has
	no brackets.

*--metrics-port* _PORT_
	The port for *--metrics-addresses*. The default is 9809.

*--release-all*
	Take every device back from its workload, give VFs back from vfio-pci, put
	back the PFs' MTUs, free the addresses, remove the BPF programs, and exit:
	with 1 if anything is left, which it names. The daemon must not be running.
	VFs are not removed.

*--debug*
	Start at the log level *debug*, not *info*. *vfplugctl log-level* changes it.

*-h*, *--help*
	Show the usage.

*--version*
	Show the version.

# SIGNALS

*SIGHUP*
	Load the configuration again. If it is bad, the old one holds and the log
	says why. Running workloads keep their devices either way.

*SIGTERM*, *SIGINT*
	Stop taking requests, let running jobs finish for up to 10 seconds, and
	exit. No device is taken back. The next start takes up unfinished work.

# SYSTEMD

*vfplug.service*
	Is ready once the daemon has made the VFs, and after 60 seconds at the
	latest. It starts before the container runtimes. systemd restarts a daemon
	that exits, or that is silent for 30 seconds. *systemctl reload* fails if
	the configuration is bad.

*vfplug-metrics.socket*
	Keeps _metrics.sock_ open while the service restarts. A connection to it
	starts a stopped service, so stop both units to keep the daemon down.

# LOG

The log goes to the journal if stderr is connected to it, and else to stderr.
Journal entries have the fields *VFPLUG_WORKLOAD*, *VFPLUG_NAMESPACE*,
*VFPLUG_POD* and *VFPLUG_DEVICE* where they apply:

```
journalctl VFPLUG_WORKLOAD=ml/trainer-0
```

Hidden characters are escaped in both, as *vfplugctl*(1) prints them.

A line about a lease ends in its facts, as _key_=_value_, and is logged at every
level. Each fact is also a field, where it applies: *VFPLUG_INTERFACE*,
*VFPLUG_ADDRESS* (once for each, without the prefix length), *VFPLUG_MAC*,
*VFPLUG_GUID*, *VFPLUG_VLAN*, *VFPLUG_PF*, *VFPLUG_VF*, *VFPLUG_POOL*,
*VFPLUG_POLICY*, *VFPLUG_POD_UID* and *VFPLUG_EVENT*, which is one of these:

*attached*, *released*
	The lease has begun, or has ended.

*rolled_back*
	An attach that did not finish has been undone.

*lost*, *drifted*, *put_back*
	The device has left its workload, or its settings on the PF are not the
	lease's; or it is as it was again.

*held_open*, *quarantined*
	Its release waits for a process, or has failed. A later *released* lacks
	the addresses that IPAM has taken back by then.

The daemon never waits for a reader, but writes a regular file directly. Once 1
MiB is waiting, or a write fails, it drops whole lines, counts them in
*vfplug_log_lines_dropped_total*, and logs their number when the reader has
caught up. A daemon that stops gives the reader two seconds; one that is killed
loses what was waiting.

# FILES

_/run/vfplug/control.sock_, _/run/vfplug/metrics.sock_
	The control socket, for root, and the metrics, also for the group *vfplug*.

_/run/vfplug/_, _/var/lib/vfplug/_
	Leases, addresses and cordons, as _docs/architecture.md_ lists them. Do not
	remove these.

# EXIT STATUS

*0*
	Stopped by a signal, or *--release-all* left nothing.

*1*
	Failed, as when the configuration is bad at the start.

*2*
	Wrong usage.

# SEE ALSO

*vfplugctl*(1), *vfplug-hook*(1), *vfplug.yaml*(5)
