# Needs Argo Rollouts 1.8 or newer. Use it as a step's analysis: a background one ends as Successful when it is stopped.
# The policy's workflow must point at the canary's service.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: qualgate
spec:
  args:
    - name: server
      value: http://qualgate.qualgate.svc:8600
    - name: policy
    - name: revision # As the workflow's revision probe gives it.
    - name: token # With the role read.
      valueFrom:
        secretKeyRef: {name: qualgate, key: token}
  metrics:
    - name: quality
      interval: 15s
      count: 240 # An hour. Make it longer than your slowest run.
      # With both conditions, `pending` is neither, and is asked again.
      successCondition: result == "pass"
      failureCondition: result == "fail"
      inconclusiveLimit: 240
      failureLimit: 0
      # Without this, an analysis that is still pending at the last count ends as Successful.
      consecutiveSuccessLimit: 1
      provider:
        web:
          method: POST
          url: "{{args.server}}/api/policies/{{args.policy}}/gate"
          headers:
            - {key: Authorization, value: "Bearer {{args.token}}"}
            - {key: Content-Type, value: application/json}
          jsonBody: {revision: "{{args.revision}}"}
          jsonPath: "{$.result}"
          timeoutSeconds: 20
