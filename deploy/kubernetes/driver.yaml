# One run of a job. For your own, name an image that holds it: the executors need no change.
apiVersion: batch/v1
kind: Job
metadata:
  name: howdah-driver
spec:
  # Howdah has already retried whatever a retry can mend.
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: driver
          image: registry.example/howdah:1
          args:
            # Your program's own arguments. These are for `howdah`.
            - wordcount
            - hdfs:///words.txt
            - s3a://results/counts
            - --master=df://howdah-scheduler:50050
            # Executors may still be fetching the image.
            - -Dhowdah.executor.wait=5m
          env:
            - name: HOWDAH_SECRET
              valueFrom:
                secretKeyRef: { name: howdah, key: secret }
            - name: HADOOP_CONF_DIR
              value: /etc/hadoop/conf
          envFrom:
            - secretRef: { name: howdah-aws, optional: true }
          resources:
            requests: { cpu: 500m, memory: 1Gi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
          volumeMounts:
            - { name: hadoop-conf, mountPath: /etc/hadoop/conf, readOnly: true }
      volumes:
        - name: hadoop-conf
          configMap: { name: hadoop-conf }
