# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash disable=SC2154
# The emulated machine: two NUMA nodes, each with an SR-IOV NIC, and a wire between the two.

numa_node_gib=2
# The options of a QEMU stream that joins the wire to another guest's.
uplink=

# machine_start QEMU_DIR KERNEL_DIR DISK_DIR
machine_start() {
	local qemu=$1 kernel=$2 disk=$3 node args cmdline

	if grep -qwE 'vmx|svm' /proc/cpuinfo && [[ -w /dev/kvm ]]; then
		args=(-accel kvm -cpu host)
	else
		# The least that DPDK needs. Later vector extensions are slow to emulate.
		args=(-accel "tcg,thread=multi" -cpu "Westmere,x2apic=on")
	fi
	# While one emulated CPU maps or unmaps a PCI device, QEMU 10.0 can send the other's MMIO
	# writes to the wrong device. A lost timer or virtio kick hangs the guest, so those go by
	# x2APIC and by port I/O.
	args+=(-machine "q35,kernel-irqchip=split,sata=off,smbus=off,i8042=off"
		-smp "2,sockets=2" -m "$((2 * numa_node_gib))G" -nodefaults -display none
		-device "intel-iommu,intremap=on,eim=on,caching-mode=on"
		-global virtio-pci.modern-pio-notify=on)

	for node in 0 1; do
		local slot=$((node + 1))

		args+=(-object "memory-backend-ram,id=ram$node,size=${numa_node_gib}G"
			-numa "node,nodeid=$node,cpus=$node,memdev=ram$node"
			-device "pxb-pcie,id=pxb$node,bus_nr=$((64 * slot)),numa_node=$node,bus=pcie.0"
			-device "pcie-root-port,id=port$node,bus=pxb$node,chassis=$slot,slot=$slot"
			-netdev "hubport,id=wire$node,hubid=0"
			-device "igb,id=ens$slot,netdev=wire$node,bus=port$node,romfile=")
	done

	[[ -z $uplink ]] || args+=(-netdev "stream,id=uplink,$uplink"
		-netdev "hubport,id=wire-uplink,hubid=0,netdev=uplink")

	cmdline=(console=ttyS0 loglevel=4 systemd.show_status=error intel_iommu=on iommu=pt
		mitigations=off init_on_alloc=0 audit=0 cryptomgr.notests no_timer_check nowatchdog)

	# QEMU reads a doubled comma as part of a path. Port 0 is any free port.
	args+=(-kernel "$kernel/vmlinuz" -initrd "$kernel/initrd" -append "${cmdline[*]}"
		-drive "if=none,id=root,format=raw,snapshot=on,file=${disk//,/,,}/root.img"
		-device "virtio-blk-pci,drive=root,bus=pcie.0"
		-drive "if=none,id=modules,format=raw,readonly=on,file=${kernel//,/,,}/modules.img"
		-device "virtio-blk-pci,drive=modules,bus=pcie.0"
		-fsdev "local,id=src,security_model=none,multidevs=remap,path=${checkout//,/,,}"
		-device "virtio-9p-pci,fsdev=src,mount_tag=src,bus=pcie.0"
		-netdev "user,id=management,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:0-:22"
		-device "virtio-net-pci,netdev=management,bus=pcie.0,romfile="
		-device "virtio-rng-pci,bus=pcie.0"
		-chardev "file,id=console,append=on,path=$guest_dir/console.log" -serial chardev:console
		-qmp "unix:$guest_dir/qmp.sock,server=on,wait=off"
		-qmp "unix:$guest_dir/qmp-guest.sock,server=on,wait=off")

	process_start "$guest_dir/qemu" "$qemu/qemu" "${args[@]}"
}

# machine_qmp COMMAND [JSON]
machine_qmp() {
	python3 "$lab_dir/qmp" --socket "$guest_dir/qmp.sock" "$@"
}

# Prints the port of the host's loopback that leads to the guest's sshd.
machine_ssh_port() {
	machine_qmp human-monitor-command '{"command-line": "info usernet"}' |
		sed -nE 's/.*HOST_FORWARD\] +[0-9]+ +127\.0\.0\.1 +([0-9]+) .*/\1/p'
}
