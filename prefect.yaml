# For a Prefect server of your own, with process workers that have Qualgate installed: see docs/prefect.md.
name: qualgate
pull: []

deployments:
  - name: run
    entrypoint: qualgate.flows.run.run_policy
    description: Runs a policy's golden sets against its workflow, to a verdict.
    work_pool:
      name: qualgate
