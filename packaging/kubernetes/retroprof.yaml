# Records every node into its own /var/lib/retroprof. Needs Kubernetes 1.30 or later.
# Set the image and its architecture before applying this. docs/kubernetes.md tells more.
apiVersion: v1
kind: Namespace
metadata:
  name: retroprof
  labels:
    # The other levels allow neither the node's processes nor its folders.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: retroprof
  namespace: retroprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: retroprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: retroprof
    spec:
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64 # the image's
      tolerations:
        - operator: Exists
      hostPID: true
      automountServiceAccountToken: false
      # A stop waits up to a minute for a stalled disk.
      terminationGracePeriodSeconds: 90
      containers:
        - name: recorder
          image: registry.example.net/retroprof:0.1.0
          # Each key of retroprof.conf is also a flag, such as --max-size=2G.
          command: [retroprofd]
          env:
            - name: RETROPROF_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            # Kubernetes gives capabilities to no other user.
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - BPF
                - PERFMON
                - SYS_PTRACE
                - DAC_READ_SEARCH
                - CHECKPOINT_RESTORE
                - SYSLOG
                - SYS_ADMIN # after start-up, only the process that opens perf events keeps it
                - SYS_RESOURCE # only for Linux 5.10, where BPF maps count as locked memory
            seccompProfile:
              type: RuntimeDefault
            # The default profiles forbid reading processes outside the container.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          # The limits leave room for the workers that index binaries.
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
            limits:
              cpu: "2"
              memory: 1Gi
          # Even on an idle node, the recorder writes counters every few seconds.
          livenessProbe:
            exec:
              command: [sh, -c, "find /var/lib/retroprof -type f -mmin -2 | grep -q ."]
            initialDelaySeconds: 60
            periodSeconds: 60
            timeoutSeconds: 20
            failureThreshold: 3
          volumeMounts:
            - { name: store, mountPath: /var/lib/retroprof }
            - { name: cache, mountPath: /var/cache/retroprof }
            - { name: tmp, mountPath: /tmp }
            - { name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true }
            # Only the names in these two folders are read.
            - { name: pod-names, mountPath: /var/log/pods, readOnly: true }
            - { name: container-names, mountPath: /var/log/containers, readOnly: true }
      volumes:
        - name: store
          hostPath: { path: /var/lib/retroprof, type: DirectoryOrCreate }
        - name: cache
          emptyDir: {}
        - name: tmp
          emptyDir: {}
        - name: cgroups
          hostPath: { path: /sys/fs/cgroup, type: Directory }
        - name: pod-names
          hostPath: { path: /var/log/pods, type: Directory }
        - name: container-names
          hostPath: { path: /var/log/containers, type: Directory }
