apiVersion: v2
name: thrice
description: Records what AI agents get wrong, sends the third recurrence to review, and shows whether the lesson worked
type: application
version: 0.1.0
appVersion: "0.1.0"
# For the disruption budgets' unhealthyPodEvictionPolicy.
kubeVersion: ">=1.27.0-0"
