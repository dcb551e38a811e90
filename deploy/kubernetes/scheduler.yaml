apiVersion: v1
kind: Service
metadata:
  name: howdah-scheduler
spec:
  selector:
    app.kubernetes.io/name: howdah-scheduler
  ports:
    - port: 50050
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: howdah-scheduler
spec:
  # Schedulers share nothing, so there must never be two behind the service.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: howdah-scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: howdah-scheduler
    spec:
      automountServiceAccountToken: false
      containers:
        - name: scheduler
          image: registry.example/howdah:1
          args: [scheduler, --bind, "0.0.0.0:50050"]
          env:
            - name: HOWDAH_SECRET
              valueFrom:
                secretKeyRef: { name: howdah, key: secret }
          # An HTTP probe would have to spell out the secret.
          readinessProbe:
            tcpSocket: { port: 50050 }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
