current-context: c
contexts: [{name: c, context: {cluster: k, user: u}}]
clusters:
  - name: k
    cluster: {server: "https://[::1]:6443/a/", certificate-authority-data: YWJjZA==, insecure-skip-tls-verify: false}
users:
  - {name: other, user: {exec: {command: x}}}
  - {name: u, user: {token: abc, tokenFile: token, client-certificate: /c, client-key-data: YWJj}}
