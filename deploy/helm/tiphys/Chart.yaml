apiVersion: v2
name: tiphys
description: A workflow engine that runs Argo Workflows' YAML
type: application
version: 0.1.0
appVersion: 0.1.0
