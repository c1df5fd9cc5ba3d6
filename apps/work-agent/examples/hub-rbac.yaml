# On the hub: what the agent of "cluster1" needs. Change the subject to the user in the agent's hub kubeconfig.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: work-agent
  namespace: cluster1
rules:
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [get, list, watch, patch]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: work-agent
  namespace: cluster1
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: work-agent }
subjects:
  - { kind: ServiceAccount, namespace: cluster1, name: work-agent }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: work-agent
  namespace: cluster1
