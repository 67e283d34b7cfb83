apiVersion: v2
name: hawser
description: A Kubernetes cloud controller manager for Huawei Cloud, its partner clouds and Oracle Cloud
type: application
# make dist sets both to the release.
version: 0.0.0-dev
appVersion: 0.0.0-dev
kubeVersion: ">=1.29.0-0"
annotations:
  licenses: Apache-2.0
