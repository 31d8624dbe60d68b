# Optional: sends each node's history to a server. Set the image, its architecture and the server.
# It is a pod of its own, so that what talks to the network has none of the recorder's privileges.
apiVersion: v1
kind: ConfigMap
metadata:
  name: retroprof-push
  namespace: retroprof
data:
  # After a change: kubectl -n retroprof rollout restart daemonset retroprof-push
  push.conf: |
    url = http://collector.example.net:4318
    protocol = otlp
    #bearer-token-file = /etc/retroprof-secret/token
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: retroprof-push
  namespace: retroprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: retroprof-push
  template:
    metadata:
      labels:
        app.kubernetes.io/name: retroprof-push
    spec:
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64 # the image's
      tolerations:
        - operator: Exists
      automountServiceAccountToken: false
      containers:
        - name: push
          image: registry.example.net/retroprof:0.1.0
          command:
            - retroprof
            - push
            - --config=/etc/retroprof/push.conf
            - --state=/var/lib/retroprof-push/state
          securityContext:
            # The owner of the store, and of the folder that the kubelet makes for the state.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
            # The default type may not use the node's folders.
            seLinuxOptions:
              type: spc_t
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
            limits:
              cpu: "1"
              memory: 512Mi
          volumeMounts:
            - { name: store, mountPath: /var/lib/retroprof, readOnly: true }
            - { name: state, mountPath: /var/lib/retroprof-push }
            - { name: settings, mountPath: /etc/retroprof, readOnly: true }
            - { name: secret, mountPath: /etc/retroprof-secret, readOnly: true }
      volumes:
        - name: store
          hostPath: { path: /var/lib/retroprof, type: DirectoryOrCreate }
        - name: state
          hostPath: { path: /var/lib/retroprof-push, type: DirectoryOrCreate }
        - name: settings
          configMap: { name: retroprof-push }
        - name: secret
          secret: { secretName: retroprof-push, optional: true }
