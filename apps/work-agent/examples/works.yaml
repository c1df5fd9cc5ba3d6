# A Deployment whose replicas are left to the managed cluster, with its readiness reported as it changes.
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata:
  name: web
  namespace: cluster1
spec:
  workload:
    manifests:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: { name: web, namespace: default }
        spec:
          replicas: 2
          selector:
            matchLabels: { app: web }
          template:
            metadata:
              labels: { app: web }
            spec:
              containers:
                - { name: web, image: nginx }
  manifestConfigs:
    - resourceIdentifier: { group: apps, resource: deployments, namespace: default, name: web }
      updateStrategy:
        type: ServerSideApply
        serverSideApply:
          ignoreFields:
            - { condition: OnSpokePresent, jsonPaths: [.spec.replicas] }
      feedbackScrapeType: Watch
      feedbackRules:
        - type: WellKnownStatus
      conditionRules:
        - condition: Ready
          type: CEL
          celExpressions:
            - has(object.status.readyReplicas) && object.status.readyReplicas == object.spec.replicas
---
# A Job that runs once, and a ConfigMap that stays when the work is deleted.
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata:
  name: migrate
  namespace: cluster1
spec:
  workload:
    manifests:
      - apiVersion: v1
        kind: ConfigMap
        metadata: { name: schema, namespace: default }
        data: { version: "2" }
      - apiVersion: batch/v1
        kind: Job
        metadata: { name: migrate, namespace: default }
        spec:
          template:
            spec:
              restartPolicy: Never
              containers:
                - { name: migrate, image: busybox, command: ["true"] }
  manifestConfigs:
    - resourceIdentifier: { group: batch, resource: jobs, namespace: default, name: migrate }
      conditionRules:
        - { condition: Complete, type: WellKnownConditions }
  deleteOption:
    propagationPolicy: SelectivelyOrphan
    selectivelyOrphans:
      orphaningRules:
        - { resource: configmaps, namespace: default, name: schema }
