# For .github/workflows/. It runs the pull request's qualgate.yaml against the pull request's app, and compares the
# result with the baseline on your Qualgate server, where nothing changes.
name: quality
on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - name: Install Qualgate
        run: pip install "git+$SOURCE"
        env:
          SOURCE: ${{ vars.QUALGATE_GIT_URL }}

      # Start your app here, at the URL that qualgate.yaml gives.

      - name: Gate
        run: >-
          qualgate run shop-core --candidate --server "$SERVER" --fail-fast
          --markdown reports/quality.md --junit reports/quality.xml --html reports/quality.html
        env:
          SERVER: ${{ vars.QUALGATE_URL }}
          QUALGATE_TOKEN: ${{ secrets.QUALGATE_TOKEN }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

      - name: Comment
        if: always() && hashFiles('reports/quality.md') != ''
        run: |
          cat reports/quality.md >> "$GITHUB_STEP_SUMMARY"
          gh pr comment "$NUMBER" --body-file reports/quality.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}

      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: quality, path: reports/}
