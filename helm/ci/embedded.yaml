# One pod, with what that mode can have.
mode: embedded
embedded:
  volume: {size: 1Gi, storageClass: fast}
publicUrl: https://thrice.example.com
briefs: {holdout: 50}
webhooks:
  slackUrlsSecret: {name: thrice}
ingress: {enabled: true, host: thrice.example.com}
networkPolicy:
  enabled: true
  metricsFrom:
    - podSelector: {}
serviceMonitor: {enabled: true}
alerts: {enabled: true}
