kind: List
items:
  - kind: ConfigMap
    data:
      config.json: '{"resourceList": [{"resourceName": "a", "selectors": {"rootDevices": ["0000:41:00.0"]}}]}'
  - kind: NicClusterPolicy
    spec:
      rdmaSharedDevicePlugin:
        config: '{"configList": [{"resourceName": "b", "rdmaHcaMax": 2, "selectors": {"deviceIDs": ["1017"]}}]}'
  - kind: NetworkAttachmentDefinition
    metadata:
      name: a
      annotations: {k8s.v1.cni.cncf.io/resourceName: intel.com/a}
    spec:
      config: '{"name": "n", "plugins": [{"type": "sriov", "trust": "on", "ipam": {"type": "dhcp"}}, {"type": "rdma"}]}'
