sources: {api: true}
pools:
  - {name: p, selectors: {pfNames: a}, numVfs: 2, nodeSelector: {matchLabels: {card: a}}}
  - {name: p, selectors: {pfNames: b}, nodeSelector: {matchExpressions: {key: c, operator: Exists}}}
policies:
  - {name: q, live: true, match: {namespaceSelector: {matchLabels: {t: r}}}, interfaces: {pool: p}}
