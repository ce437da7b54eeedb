pools:
  - {name: r, selectors: {pfNames: ["a#0-1", b, "a#3"]}}
  - {name: w, mode: hostDevice, selectors: {ifNames: ["e*"]}}
policies:
  - name: p
    match: {namespaces: [ml]}
    interfaces:
      - pool: r
        count: 2
        vlan: 7
        podRequest: {allow: [mac]}
        rails:
          - &first {name: a0, ipam: {type: host-local, subnet: 192.0.2.0/24}}
          - {<<: *first, name: b0, vlan: 8, routes: [{to: default}]}
      - {pool: w, count: 2, placement: onePerPf}
