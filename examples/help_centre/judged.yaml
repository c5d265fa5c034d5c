workflows:
  help-centre:
    url: http://127.0.0.1:8700/ask
    request: {question: "{{question}}"}
    answer: $.answer
    contexts: $.documents
    revision: {url: "http://127.0.0.1:8700/revision", id: $.revision, ready: $.ready, definition: $.definition}

judges:
  main:
    base_url: ${JUDGE_URL}
    model: ${JUDGE_MODEL}
    # api_key: ${JUDGE_KEY}

evaluators:
  same_language: same_language.yaml

suites:
  judged:
    golden: golden.csv
    metrics:
      found: {type: hit_rate}
      correct: {type: judge, evaluator: correctness}
      faithful: {type: judge, evaluator: faithfulness}
      same_language: {type: judge, evaluator: same_language}

policies:
  help-centre-judged:
    workflow: help-centre
    suite: judged
    criteria:
      - {metric: found, threshold: 0.9}
      - {metric: correct, threshold: 0.6}
      - {metric: correct, mode: delta, threshold: -0.1}
      - {metric: faithful, threshold: 0.8}
