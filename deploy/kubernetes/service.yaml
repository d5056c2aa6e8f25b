# Route to this Service from an Ingress or a Gateway that terminates TLS.
apiVersion: v1
kind: Service
metadata:
  name: wasmpane
spec:
  selector: { app.kubernetes.io/name: wasmpane }
  ports:
    - { name: http, port: 80, targetPort: http }
