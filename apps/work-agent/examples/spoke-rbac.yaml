# On the managed cluster: the agent's own needs, and then the kinds that works may hold.
apiVersion: v1
kind: Namespace
metadata:
  name: work-agent
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: work-agent
  namespace: work-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: work-agent-leader
  namespace: work-agent
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: work-agent-leader
  namespace: work-agent
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: work-agent-leader }
subjects:
  - { kind: ServiceAccount, namespace: work-agent, name: work-agent }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: work-agent
rules:
  - apiGroups: [work.open-cluster-management.io]
    resources: [appliedmanifestworks]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [work.open-cluster-management.io]
    resources: [appliedmanifestworks/status]
    verbs: [patch]
  # For works with an executor.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Only if such works hold roles or bindings. It lets the agent act as any service account.
  # - apiGroups: [""]
  #   resources: [serviceaccounts]
  #   verbs: [impersonate]
  # What works may hold. Only Watch feedback needs list and watch.
  - apiGroups: [""]
    resources: [namespaces, configmaps, services]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps, batch]
    resources: [deployments, jobs]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: work-agent
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: work-agent }
subjects:
  - { kind: ServiceAccount, namespace: work-agent, name: work-agent }
