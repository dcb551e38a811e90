# An executor on each node, with the node's own name and address, so that tasks find the DataNode beside them.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: howdah-executor
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: howdah-executor
  template:
    metadata:
      labels:
        app.kubernetes.io/name: howdah-executor
    spec:
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      containers:
        - name: executor
          image: registry.example/howdah:1
          args:
            - executor
            - --scheduler=df://howdah-scheduler:50050
            - --host=$(POD_IP)
            - --cores=4
            - -Dhowdah.local.dir=/scratch
            - -Dhowdah.artifacts.dir=/scratch
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
            - name: HOWDAH_SECRET
              valueFrom:
                secretKeyRef: { name: howdah, key: secret }
            - name: HADOOP_CONF_DIR
              value: /etc/hadoop/conf
          envFrom:
            - secretRef: { name: howdah-aws, optional: true }
          resources:
            requests: { cpu: "4", memory: 8Gi }
            limits: { memory: 8Gi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
          volumeMounts:
            - { name: hadoop-conf, mountPath: /etc/hadoop/conf, readOnly: true }
            - { name: scratch, mountPath: /scratch }
      volumes:
        - name: hadoop-conf
          configMap: { name: hadoop-conf }
        - name: scratch
          emptyDir: {}
