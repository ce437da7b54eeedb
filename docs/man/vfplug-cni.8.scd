vfplug-cni(8)

# NAME

vfplug-cni - the CNI plugin of vfplug

# SYNOPSIS

```
{"type": "vfplug", "policy": "NAME"}
```

# DESCRIPTION

A container runtime or Multus runs the plugin, which is installed as _vfplug_
among the other CNI plugins. It passes each call to *vfplugd*(8), and speaks CNI
0.3.0 to 1.1.0. The daemon needs *sources.cni*, and each policy *cni: true*.

A call with a *prevResult* is chained. It adds the interfaces of *policy*, and of
the policies that the pod names in its annotation _vfplug.io/policies_. The result
lists them without addresses and routes. Any other call needs *policy*, whose
first interface gets the name *CNI_IFNAME*.

The pod is taken from *K8S_POD_NAMESPACE*, *K8S_POD_NAME* and *K8S_POD_UID* in
*CNI_ARGS*. Without the first, the namespace is *\_local*.

# CONFIGURATION

*policy*
	The policy to ask for.

*runtimeDir*
	The directory that holds _control.sock_. The default is _/run/vfplug_.

*capabilities*
	Chained, *io.kubernetes.cri.pod-annotations*. Otherwise *mac*, *ips* and
	*infinibandGUID*, as far as the policy's *podRequest* allows them, and
	*CNIDeviceInfoFile*.

Addresses and settings are the policy's, so *ipam*, *vlan* and the like are
refused here.

# COMMANDS

*ADD*
	Returns when the interfaces are ready. A chained call for a pod that asks for
	nothing does not need the daemon.

*DEL*
	Returns when they are released. It succeeds when repeated, without the
	namespace, and without the daemon.

*CHECK*
	Fails if one is gone, renamed or down, lacks an address, or has drifted on
	its PF.

*GC*
	Releases the network's attachments that *cni.dev/valid-attachments* omits.

*STATUS*
	With *policy*, fails unless the daemon would serve it.

*VERSION*
	Lists the versions.

# OPTIONS

*--help*
	Say what this is.

*--version*
	Show vfplug's version.

# EXIT STATUS

*0*
	Success.

*1*
	An error, as JSON on stdout. Its *code* is 1 for the version, 4 for a
	variable, 5 for I/O, 6 for JSON, 7 for the configuration, 11 if the daemon did
	not answer, 50 from *STATUS*, and 999 if the daemon refused.

*2*
	Wrong usage.

# SEE ALSO

*vfplugd*(8), *vfplug.yaml*(5)
