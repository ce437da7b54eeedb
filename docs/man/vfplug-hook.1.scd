vfplug-hook(1)

# NAME

vfplug-hook - tell vfplugd of a container, and hold it until it is ready

# SYNOPSIS

*vfplug-hook* *--engine* _NAME_ [_OPTION_]... _STAGE_

# DESCRIPTION

A container runtime runs *vfplug-hook* as an OCI hook, with the container's
state on stdin. The hook passes that to *vfplugd*(8) and waits for the answer.
The state must be one JSON object of at most 4 MiB and 32 levels, and end within
5 seconds.

Under a rootless engine, that is, when it is not root or not in the initial user
namespace, the hook succeeds and changes nothing.

# STAGES

*precreate*
	For podman. It reads the container's OCI spec, and prints it with the
	variables and nodes of the devices that the daemon has reserved. The spec
	comes back byte for byte if no policy matches, under a rootless engine and in
	Kubernetes. It may be 64 MiB long, but past 4 MiB it counts as unanswered.
	*createRuntime* reports a refusal. podman drops this stage's stderr, so the
	hook writes its own failures to podman's.

*createRuntime*
	Returns when the container has its interfaces, or prints the cause and fails.
	crun drops that text, so the hook also writes to crun's own stderr and JSON
	log, or to the file in the annotation *run.oci.hooks.stderr*.

*poststop*
	Says that the container has ended. It never fails.

*auto*
	*poststop* if the state's _status_ is _stopped_, and else *createRuntime*.
	It is for _hooks.d_, where one command line serves all stages.

# OPTIONS

*--engine* _NAME_
	Who runs the hook. Any name is passed on to the daemon. *docker* makes the
	hook ask Docker for labels. *nri* and *dra* are for the daemon's own use.

*--runtime-dir* _DIR_
	The directory that holds _control.sock_. The default is _/run/vfplug_.

*--docker-socket* _PATH_
	Docker's API socket. The default is _/var/run/docker.sock_.

*--podman* _PATH_
	The podman program. The default is the first one in _/usr/local/bin_,
	_/usr/bin_ and _/bin_.

*--lookup-timeout* _SECONDS_
	How long an engine has for each question, from 1 to 60. The default is 10.

*-h*, *--help*
	Show the usage.

*--version*
	Show the version.

# LABELS

The state has annotations, which count as labels, but not the engine's own
labels. The hook asks the engine for those and for the container's name, as long
as some policy admits the namespace *\_local*. A spec has no id, so *precreate*
takes it from the working directory or the cgroup path. It leaves the answer in
the bundle, as _vfplug-labels.json_, and *createRuntime* does not ask again.

*podman*
	The hook runs *podman generate spec*, which reads podman's database. If
	that fails, as it does for a podman with another *--root*, it looks for
	the container's _create_ event, which is there only while the event log is
	on and reaches back that far. A pod's labels are those of its infra
	container, which is named after the pod if the log has the pod's _create_
	event. *podman kube play* puts them on the pod's other containers instead.
	Of the hook's environment, podman gets *HOME*, *CONTAINERS_CONF*,
	*CONTAINERS_CONF_OVERRIDE* and *CONTAINERS_STORAGE_CONF*.

*Docker*
	The hook asks for the list of containers, filtered by the id.

If the look-up fails, the hook warns, tells the daemon the cause and goes on
with the annotations alone. Under Docker, the daemon then refuses a container
that those give no device.

The annotations of a container in Kubernetes never count as labels. Such a
container has _io.container.manager=cri-o_ or _io.kubernetes.cri.container-type_.

# WITHOUT AN ANSWER

The daemon has 2 seconds to reply. For an attach it then names a time limit, and
the hook waits for that long and 2 seconds more. If the daemon is down, is
silent, hangs up or sends anything else, *precreate* and *createRuntime* fail
when:

- the container has a label whose key some policy requires,
- the daemon had already begun to reserve or attach its devices, or
- the engine is *nri* or *dra*.

Every other container starts.

# FILES

_/usr/share/containers/oci/hooks.d/vfplug.json_
	Has podman and CRI-O run *createRuntime* and *poststop*.

_PREFIX/share/vfplug/hooks.d/vfplug-precreate.json_
	Has podman run *precreate*, if its *hooks_dir* lists this directory. CRI-O
	does not start if it finds this file in a directory of its own.

_PREFIX/share/vfplug/containers.conf_
	Sets *hooks_dir* to both. Link it into _/etc/containers/containers.conf.d_.

_/run/vfplug/label-keys_
	The label keys that some policy requires, one to a line. The daemon writes
	it. Until it has done so after a boot, the hook reads the copy in
	_/var/lib/vfplug_, unless *--runtime-dir* names another directory.

_local-policies_
	An empty file beside _label-keys_, there while some policy admits
	*\_local*. Without both files the hook asks no engine for labels.

# EXIT STATUS

*0*
	The container may go on.

*1*
	It must not start.

*2*
	Wrong usage.

# SEE ALSO

*vfplugd*(8), *vfplugctl*(1), *oci-hooks*(5)
