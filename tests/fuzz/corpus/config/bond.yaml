pools:
  - {name: left, selectors: {pfNames: [ens1]}}
  - {name: right, selectors: {pfNames: [ens2]}}
policies:
  - name: bond
    match: {namespaces: [ran]}
    interfaces:
      - pool: left
        bond: {secondPool: right, miimon: 50ms, failOverMac: none, mode: active-backup}
        trust: true
        spoofChk: false
        vrf: {name: blue, table: 100}
        neighbours: [{address: 192.0.2.1, mac: "02:00:00:00:00:01"}]
        promiscuous: true
        allMulticast: true
