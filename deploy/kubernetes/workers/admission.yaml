# The right to create a Job is the right to create any pod. This keeps it to pods as
# powerless as a worker.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: proofrig-worker}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
  validations:
    - message: a worker shares no namespace and no port with its node
      expression: >-
        !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) && !object.spec.?hostIPC.orValue(false) &&
        variables.containers.all(c, c.?ports.orValue([]).all(p, !has(p.hostPort)))
    - message: a worker has no service account token
      expression: "!object.spec.?automountServiceAccountToken.orValue(true)"
    - message: a worker's volumes are emptyDir or configMap
      expression: object.spec.?volumes.orValue([]).all(v, has(v.emptyDir) || has(v.configMap))
    - message: a worker reads no Secret
      expression: >-
        variables.containers.all(c, c.?envFrom.orValue([]).all(e, !has(e.secretRef)) &&
        c.?env.orValue([]).all(e, !e.?valueFrom.?secretKeyRef.hasValue()))
    - message: a worker has the SELinux type of a container, and no SELinux user or role
      expression: >-
        ([object.spec.?securityContext.?seLinuxOptions] + variables.containers.map(c, c.?securityContext.?seLinuxOptions)).all(o,
        o.?type.orValue('') in ['', 'container_t', 'container_engine_t', 'container_kvm_t'] && o.?user.orValue('') == '' && o.?role.orValue('') == '')
    # The kubelet would connect to it from the node, where no NetworkPolicy applies.
    - message: a worker's probes and hooks name no host
      expression: >-
        variables.containers.all(c,
        [c.?livenessProbe, c.?readinessProbe, c.?startupProbe].all(p, p.?httpGet.?host.orValue('') == '' && p.?tcpSocket.?host.orValue('') == '') &&
        [c.?lifecycle.?postStart, c.?lifecycle.?preStop].all(h, h.?httpGet.?host.orValue('') == '' && h.?tcpSocket.?host.orValue('') == ''))
    - message: a worker is not root, and has no privilege and no capability
      expression: >-
        variables.containers.all(c, c.?securityContext.?runAsNonRoot.orValue(false) &&
        !c.securityContext.?privileged.orValue(false) && !c.securityContext.?allowPrivilegeEscalation.orValue(true) &&
        'ALL' in c.securityContext.?capabilities.?drop.orValue([]) && size(c.securityContext.capabilities.?add.orValue([])) == 0)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: proofrig-worker}
spec:
  policyName: proofrig-worker
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels: {proofrig/workers: "true"}
