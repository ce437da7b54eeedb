sources:
  dra: {shape: auto, dir: /var/lib/kubelet}
