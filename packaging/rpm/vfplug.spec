# SPDX-License-Identifier: Apache-2.0
Name:           vfplug
Version:        0.2.0
Release:        1%{?dist}
Summary:        SR-IOV and RDMA devices for pods and containers, by label
License:        Apache-2.0 AND (GPL-2.0-only OR BSD-2-Clause)
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  bpftool clang gcc make scdoc /usr/bin/protoc-c
BuildRequires:  pkgconfig(json-c) pkgconfig(libbpf) pkgconfig(libibverbs) pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(libnghttp2) pkgconfig(libnl-3.0) pkgconfig(libprotobuf-c)
BuildRequires:  pkgconfig(libsystemd) pkgconfig(libudev) pkgconfig(yaml-0.1) pkgconfig(zlib)
BuildRequires:  pkgconfig(libcurl)
# Loaded only with sources.api.
Requires:       libcurl
Requires:       systemd
Requires(preun): findutils /usr/bin/flock
Recommends:     containernetworking-plugins

%description
vfplug is a daemon for Kubernetes and podman worker nodes. It gives each new
pod the virtual functions or RDMA devices that its labels ask for, takes them
back clean, and serves their traffic counters to Prometheus.

%prep
%setup -q

%build
%{?set_build_flags}
%make_build

%install
%make_install PREFIX=%{_prefix} CNIDIR=%{_prefix}/libexec/cni

%post
systemd-sysusers vfplug.conf || :
systemctl daemon-reload 2>/dev/null || :

%preun
# On an erase, and not on an upgrade. The package stays until every device is back.
if [ "$1" -eq 0 ]; then
    systemctl stop vfplug-metrics.socket vfplug.service 2>/dev/null || :
    # A daemon that still has the lock is the DaemonSet's, and keeps the devices.
    if { [ ! -e /run/vfplug/runtime.lock ] || flock --nonblock /run/vfplug/runtime.lock true; } &&
        [ -n "$(find /run/vfplug/leases /run/vfplug/vfio /var/lib/vfplug/ipam /sys/fs/bpf/vfplug \
            -mindepth 1 2>/dev/null)" ] && ! vfplugd --release-all; then
        systemctl --quiet is-enabled vfplug.service && systemctl start vfplug.service
        exit 1
    fi
    systemctl disable vfplug-metrics.socket vfplug.service 2>/dev/null || :
fi

%postun
systemctl daemon-reload 2>/dev/null || :
if [ "$1" -eq 0 ]; then
    find /etc/containers/containers.conf.d/50-vfplug.conf -xtype l -delete 2>/dev/null || :
else
    systemctl try-restart vfplug.service 2>/dev/null || :
fi

%files
%license LICENSE LICENSES/*
%doc CHANGELOG.md README.md docs
%{_bindir}/vfplug*
%{_prefix}/libexec/cni/vfplug
%{_prefix}/lib/systemd/system/vfplug*
%{_prefix}/lib/sysusers.d/vfplug.conf
%{_prefix}/lib/udev/rules.d/70-vfplug.rules
%{_datadir}/bash-completion/completions/vfplugctl
%{_datadir}/containers/oci/hooks.d/vfplug.json
%{_datadir}/vfplug
%{_datadir}/zsh/site-functions/_vfplugctl
%{_mandir}/man?/vfplug*
%dir %{_sysconfdir}/vfplug
%config(noreplace) %{_sysconfdir}/vfplug/vfplug.yaml
%config(noreplace) %{_sysconfdir}/cdi/vfplug.json
