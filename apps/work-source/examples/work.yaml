apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata:
  name: greeting
  labels:
    team: blue
spec:
  workload:
    manifests:
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: greeting
          namespace: default
        data:
          text: hello
