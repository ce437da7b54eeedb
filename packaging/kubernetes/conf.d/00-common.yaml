# For every node. Add a file with `nodes: [NAME]` for what only some nodes have, and list it in
# kustomization.yaml. docs/configuration.md describes every key.
sources:
  kubelet: true

pools:
#  - {name: fast, selectors: {pfNames: [ens1f0]}, numVfs: 8}

policies:
#  - name: fast
#    match: {namespaces: [ml], matchLabels: {network: fast}}
#    interfaces: [{pool: fast}]
