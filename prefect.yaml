# For a Prefect server of your own, with `qualgate worker`: see docs/scaling.md.
# `qualgate serve --workers` adds each policy's schedule.
name: qualgate
pull: []

deployments:
  - name: run
    entrypoint: qualgate.flows.run.run_policy
    description: Runs a policy's golden sets against its workflow, to a verdict.
    work_pool:
      name: qualgate

  - name: run
    entrypoint: qualgate.flows.deploy.receive_deploy
    description: Queues a run for each policy of a workflow that was deployed.
    work_pool:
      name: qualgate
    triggers:
      - type: event
        expect: [qualgate.workflow.deployed]
        parameters:
          event: "{{ event.model_dump_json() }}"

  - name: run
    entrypoint: qualgate.flows.scoring.score_pending
    description: Scores production traces until none is pending.
    work_pool:
      name: qualgate
