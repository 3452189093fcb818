# A fleet whose tables, topics and user ids are managed by others, and which nothing may reach.
image:
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
migrate: {enabled: false}
topics: {enabled: false}
schemaRegistry: {url: "https://schemas.example.com"}
disruptionBudget: {enabled: false}
listenHost: "[::]"
log: {format: text}
networkPolicy: {enabled: true, apiFrom: []}
pods:
  securityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
