sources: {cni: true}
